//! A bounded pool of connections to SQLite, in memory, or to PostgreSQL.

use std::{
    sync::{
        Arc, Mutex,
        atomic::{AtomicI64, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use anyhow::{Context as _, Result};
use axum::http::StatusCode;
use opentelemetry::{
    KeyValue,
    metrics::{Counter, Histogram, Meter},
    trace::TraceContextExt,
};
use rusqlite::OptionalExtension;
use tokio::sync::Semaphore;
use tokio_postgres::{NoTls, types::ToSql};

use super::{Failure, Request, telemetry::seconds};
use crate::{
    lock,
    protocol::{Defect, Launch, POOL_SIZE, PRODUCTS, Service, work},
};

const ACQUIRE_TIMEOUT: Duration = Duration::from_millis(400);

pub struct Statement {
    operation: &'static str,
    table: &'static str,
    text: &'static str,
}

pub const READ_STOCK: Statement =
    Statement { operation: "SELECT", table: "stock", text: "SELECT units FROM stock WHERE product = $1" };
pub const LIST_STOCK: Statement =
    Statement { operation: "SELECT", table: "stock", text: "SELECT units FROM stock LIMIT $1" };
pub const RESERVE_STOCK: Statement = Statement {
    operation: "UPDATE",
    table: "stock",
    text: "UPDATE stock SET units = units - 1 WHERE product >= $1 AND product < $2",
};
pub const LIST_ORDERS: Statement =
    Statement { operation: "SELECT", table: "orders", text: "SELECT total FROM orders LIMIT $1" };
pub const INSERT_ORDER: Statement = Statement {
    operation: "INSERT",
    table: "orders",
    text: "INSERT INTO orders VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET total = excluded.total",
};
pub const INSERT_CHARGE: Statement = Statement {
    operation: "INSERT",
    table: "charges",
    text: "INSERT INTO charges VALUES ($1, $2) ON CONFLICT (id) DO UPDATE SET total = excluded.total",
};

fn schema() -> String {
    let stock: Vec<_> = (0..PRODUCTS).map(|product| format!("({product}, 1000000000)")).collect();
    format!(
        "CREATE TABLE IF NOT EXISTS stock (product BIGINT PRIMARY KEY, units BIGINT NOT NULL);
         CREATE TABLE IF NOT EXISTS orders (id BIGINT PRIMARY KEY, total BIGINT NOT NULL);
         CREATE TABLE IF NOT EXISTS charges (id BIGINT PRIMARY KEY, total BIGINT NOT NULL);
         INSERT INTO stock VALUES {} ON CONFLICT DO NOTHING",
        stock.join(", ")
    )
}

/// Run once, before any instance: PostgreSQL refuses to create one table twice at the same moment.
pub async fn prepare_postgres(url: &str) -> Result<()> {
    Ok(connect_postgres(url).await?.batch_execute(&schema()).await?)
}

async fn connect_postgres(url: &str) -> Result<tokio_postgres::Client> {
    let (client, driver) = tokio_postgres::connect(url, NoTls).await.context("cannot reach PostgreSQL")?;
    // Ends when the client is dropped.
    tokio::spawn(driver);
    Ok(client)
}

enum Connection {
    Sqlite(Arc<Mutex<rusqlite::Connection>>),
    Postgres(tokio_postgres::Client),
}

impl Connection {
    /// The first value of the first row.
    async fn query(&self, text: &str, values: &[i64]) -> Result<Option<i64>> {
        match self {
            Self::Sqlite(database) => {
                let values = rusqlite::params_from_iter(values);
                Ok(lock(database).prepare_cached(text)?.query_row(values, |row| row.get(0)).optional()?)
            }
            Self::Postgres(client) => {
                let values: Vec<_> = values.iter().map(|value| value as &(dyn ToSql + Sync)).collect();
                Ok(client.query(text, &values).await?.first().map(|row| row.get(0)))
            }
        }
    }
}

pub struct Pool {
    system: &'static str,
    name: KeyValue,
    free: Semaphore,
    idle: Mutex<Vec<Connection>>,
    leaked: Mutex<Vec<Connection>>,
    waiting: AtomicI64,
    timeouts: Counter<u64>,
    wait_time: Histogram<f64>,
    duration: Histogram<f64>,
}

impl Pool {
    pub async fn open(launch: &Launch, meter: &Meter) -> Result<Arc<Self>> {
        let size = if matches!(launch.service, Service::Gateway | Service::Mailer) { 0 } else { POOL_SIZE };
        let mut idle = Vec::new();
        if let Some(url) = &launch.stores.postgres {
            for _ in 0..size {
                idle.push(Connection::Postgres(connect_postgres(url).await?));
            }
        } else {
            let database = Arc::new(Mutex::new(rusqlite::Connection::open_in_memory()?));
            lock(&database).execute_batch(&schema())?;
            idle.resize_with(size, || Connection::Sqlite(database.clone()));
        }
        let pool = Arc::new(Self {
            system: if launch.stores.postgres.is_some() { "postgresql" } else { "sqlite" },
            name: KeyValue::new("db.client.connection.pool.name", "main"),
            free: Semaphore::new(size),
            idle: Mutex::new(idle),
            leaked: Mutex::default(),
            waiting: AtomicI64::new(0),
            timeouts: meter.u64_counter("db.client.connection.timeouts").with_unit("{timeout}").build(),
            wait_time: seconds(meter, "db.client.connection.wait_time"),
            duration: seconds(meter, "db.client.operation.duration"),
        });
        if size > 0 {
            pool.observe(meter);
        }
        Ok(pool)
    }

    fn observe(self: &Arc<Self>, meter: &Meter) {
        let level = |name, unit| meter.i64_observable_up_down_counter(name).with_unit(unit);
        let pool = self.clone();
        level("db.client.connection.count", "{connection}")
            .with_callback(move |observer| {
                let idle = pool.free.available_permits();
                for (state, count) in [("idle", idle), ("used", POOL_SIZE - idle)] {
                    let state = KeyValue::new("db.client.connection.state", state);
                    observer.observe(count as i64, &[pool.name.clone(), state]);
                }
            })
            .build();
        let name = [self.name.clone()];
        self.timeouts.add(0, &name);
        let (pool, labels) = (self.clone(), name.clone());
        level("db.client.connection.pending_requests", "{request}")
            .with_callback(move |observer| observer.observe(pool.waiting.load(Relaxed), &labels))
            .build();
        level("db.client.connection.max", "{connection}")
            .with_callback(move |observer| observer.observe(POOL_SIZE as i64, &name))
            .build();
    }

    async fn acquire(&self) -> Result<Connection, Failure> {
        let (started, name) = (Instant::now(), [self.name.clone()]);
        self.waiting.fetch_add(1, Relaxed);
        let permit = tokio::time::timeout(ACQUIRE_TIMEOUT, self.free.acquire()).await;
        self.waiting.fetch_sub(1, Relaxed);
        self.wait_time.record(started.elapsed().as_secs_f64(), &name);
        let Ok(Ok(permit)) = permit else {
            self.timeouts.add(1, &name);
            let message = format!("no connection within {} ms", ACQUIRE_TIMEOUT.as_millis());
            return Err(Failure::new(StatusCode::SERVICE_UNAVAILABLE, "TimeoutError", message));
        };
        permit.forget();
        Ok(lock(&self.idle).pop().expect("each permit stands for an idle connection"))
    }

    fn release(&self, connection: Connection) {
        lock(&self.idle).push(connection);
        self.free.add_permits(1);
    }

    pub fn reclaim(&self) {
        lock(&self.leaked).drain(..).for_each(|connection| self.release(connection));
    }
}

impl Request<'_> {
    /// Holds a connection for `storage_ms` more than the statement needs, as a database of real size would.
    pub(super) async fn query(
        &self,
        statement: &Statement,
        values: &[i64],
        storage_ms: f64,
    ) -> Result<Option<i64>, Failure> {
        let Statement { operation, table, text } = *statement;
        let pool = &self.instance.pool;
        let connection = pool.acquire().await?;
        let labels = [
            KeyValue::new("db.system.name", pool.system),
            KeyValue::new("db.namespace", "shop"),
            KeyValue::new("db.operation.name", operation),
            KeyValue::new("db.collection.name", table),
        ];
        let started = Instant::now();
        let context = self.client_span(format!("{operation} {table}"), labels.to_vec());
        context.span().set_attribute(KeyValue::new("db.query.text", text));
        work(storage_ms).await;
        let answer = connection.query(text, values).await;
        pool.duration.record(started.elapsed().as_secs_f64(), &labels);

        let leaks =
            |defect: &Defect| matches!(defect, Defect::LeakedConnections(share) if rand::random_bool(*share));
        if self.instance.settings.borrow().defects.iter().any(leaks) {
            lock(&pool.leaked).push(connection);
        } else {
            pool.release(connection);
        }
        answer.map_err(|error| Failure::internal("DatabaseError", error.root_cause()).ending(&context))
    }
}
