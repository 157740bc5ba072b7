//! A cache of stock levels: in memory, or in Redis.

use std::{
    collections::HashMap,
    sync::Mutex,
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use opentelemetry::{KeyValue, trace::TraceContextExt};
use redis::{Cmd, FromRedisValue, aio::MultiplexedConnection};

use super::{Failure, Request};
use crate::lock;

const LIFETIME: Duration = Duration::from_secs(2);

pub enum Cache {
    Memory(Mutex<HashMap<String, (Instant, i64)>>),
    Redis(MultiplexedConnection),
}

impl Cache {
    pub async fn open(url: Option<&str>) -> Result<Self> {
        let Some(url) = url else { return Ok(Self::Memory(Mutex::default())) };
        let connection = redis::Client::open(url)?.get_multiplexed_async_connection().await;
        Ok(Self::Redis(connection.context("cannot reach Redis")?))
    }
}

impl Request<'_> {
    pub(super) async fn cached(&self, key: &str) -> Result<Option<i64>, Failure> {
        let value = match &self.instance.cache {
            Cache::Memory(entries) => {
                lock(entries).get(key).filter(|(at, _)| at.elapsed() < LIFETIME).map(|(_, value)| *value)
            }
            Cache::Redis(connection) => self.redis(connection, "GET", redis::cmd("GET").arg(key)).await?,
        };
        self.context.span().set_attribute(KeyValue::new("app.cache.hit", value.is_some()));
        Ok(value)
    }

    pub(super) async fn cache(&self, key: &str, value: i64) -> Result<(), Failure> {
        match &self.instance.cache {
            Cache::Memory(entries) => {
                lock(entries).insert(key.to_owned(), (Instant::now(), value));
                Ok(())
            }
            Cache::Redis(connection) => {
                let mut command = redis::cmd("SETEX");
                self.redis(connection, "SETEX", command.arg(key).arg(LIFETIME.as_secs()).arg(value)).await
            }
        }
    }

    async fn redis<T: FromRedisValue>(
        &self,
        connection: &MultiplexedConnection,
        name: &'static str,
        command: &Cmd,
    ) -> Result<T, Failure> {
        let attributes =
            vec![KeyValue::new("db.system.name", "redis"), KeyValue::new("db.operation.name", name)];
        let context = self.client_span(name.to_owned(), attributes);
        let answer = command.query_async(&mut connection.clone()).await;
        answer.map_err(|error| Failure::internal("CacheError", error).ending(&context))
    }
}
