//! Accepts connections, and never has so many open that the next one, or the journal, finds no file left.
//!
//! At the limit the connection that has been quiet for longest is closed. Exporters and senders reconnect.

use std::{
    collections::HashMap,
    future::poll_fn,
    io,
    net::SocketAddr,
    pin::pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use axum::{Router, http::Request};
use hyper_util::{
    rt::{TokioExecutor, TokioIo},
    server::conn::auto::Builder,
    service::TowerToHyperService,
};
use inquest_oncall::Condition;
use rustix::{
    io::Errno,
    process::{Resource, Rlimit, getrlimit, setrlimit},
};
use tokio::{
    net::{TcpListener, TcpSocket, TcpStream},
    task::{self, AbortHandle, JoinSet},
    time::sleep,
};
use tokio_util::sync::CancellationToken;
use tower::ServiceExt;

use crate::webhook;

/// Bounds their memory where the limit on files is high.
const MAX_CONNECTIONS: u64 = 8192;
/// Connections that wait to be accepted. After a restart every exporter comes at once.
const BACKLOG: u32 = 4096;
/// A connection counts as in use for this long while its webhook is unanswered, so that it outlasts busy exporters.
const WEBHOOK_GRACE: Duration = Duration::from_secs(10);
const RETRY_AFTER: Duration = Duration::from_millis(20);

#[derive(Default)]
struct Connections {
    tasks: JoinSet<()>,
    open: HashMap<task::Id, (AbortHandle, Arc<LastUse>)>,
}

struct LastUse(Mutex<Instant>);

pub fn bind(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4() } else { TcpSocket::new_v6() }?;
    socket.set_reuseaddr(true)?;
    socket.bind(address)?;
    socket.listen(BACKLOG)
}

/// Ends once `stop` is cancelled and the requests under way are answered. `observe` hears whether it can accept.
pub(crate) async fn run(
    listener: TcpListener,
    router: Router,
    stop: CancellationToken,
    observe: impl Fn(Condition),
) {
    let (limit, mut connections) = (connection_limit(), Connections::default());
    let mut is_failing = false;
    observe(Condition::Working);
    loop {
        tokio::select! {
            biased;
            () = stop.cancelled() => break,
            Some(ended) = connections.tasks.join_next_with_id() => {
                connections.open.remove(&ended.map_or_else(|error| error.id(), |(id, ())| id));
            }
            // Over the limit, one connection is being closed.
            accepted = listener.accept(), if connections.tasks.len() <= limit => match accepted {
                Ok((stream, _)) => {
                    if connections.tasks.len() == limit {
                        connections.close_quietest();
                    }
                    connections.serve(stream, router.clone(), stop.clone());
                    if std::mem::take(&mut is_failing) {
                        observe(Condition::Working);
                    }
                }
                Err(error) if is_shortage(&error) => {
                    is_failing = true;
                    observe(Condition::Unable(format!("cannot accept connections: {error}")));
                    connections.close_quietest();
                    sleep(RETRY_AFTER).await;
                }
                // Any other error is that of the one connection.
                Err(_) => task::yield_now().await,
            },
            // A shortage fails the call at once, so one that waits shows that it is over.
            () = sleep(RETRY_AFTER), if is_failing => {
                is_failing = false;
                observe(Condition::Working);
            }
        }
    }
    drop(listener);
    while connections.tasks.join_next().await.is_some() {}
}

/// Raises the limit on open files as far as is allowed and useful, and leaves a quarter of it to everything else.
fn connection_limit() -> usize {
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let (had, wanted) = (current.unwrap_or(u64::MAX), maximum.unwrap_or(u64::MAX).min(2 * MAX_CONNECTIONS));
    let is_raised =
        had < wanted && setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum }).is_ok();
    let files = if is_raised { wanted } else { had };
    (files - files / 4).min(MAX_CONNECTIONS) as usize
}

fn is_shortage(error: &io::Error) -> bool {
    matches!(Errno::from_io_error(error), Some(Errno::MFILE | Errno::NFILE | Errno::NOBUFS | Errno::NOMEM))
}

impl Connections {
    fn serve(&mut self, stream: TcpStream, router: Router, stop: CancellationToken) {
        let last_use = Arc::new(LastUse(Mutex::new(Instant::now())));
        let task = self.tasks.spawn(serve_connection(stream, router, last_use.clone(), stop));
        self.open.insert(task.id(), (task, last_use));
    }

    fn close_quietest(&mut self) {
        let quietest = self.open.iter().min_by_key(|(_, (_, last_use))| *last_use.lock()).map(|(id, _)| *id);
        if let Some((task, _)) = quietest.and_then(|id| self.open.remove(&id)) {
            task.abort();
        }
    }
}

async fn serve_connection(
    stream: TcpStream,
    router: Router,
    last_use: Arc<LastUse>,
    stop: CancellationToken,
) {
    // A streamed answer would otherwise wait for the peer's delayed acknowledgement.
    stream.set_nodelay(true).ok();
    let (of_requests, of_answers) = (last_use.clone(), last_use.clone());
    let service = router.map_request(move |request: Request<_>| {
        if request.uri().path() == webhook::PATH {
            of_requests.extend_to(Instant::now() + WEBHOOK_GRACE);
        }
        request
    });
    let service = service.map_response(move |answer| {
        *of_answers.lock() = Instant::now();
        answer
    });
    let builder = Builder::new(TokioExecutor::new());
    let mut connection =
        pin!(builder.serve_connection(TokioIo::new(stream), TowerToHyperService::new(service)));
    // It is polled only when it has something to read or write.
    let in_use = poll_fn(|context| {
        last_use.extend_to(Instant::now());
        connection.as_mut().poll(context)
    });
    if stop.run_until_cancelled(in_use).await.is_none() {
        connection.as_mut().graceful_shutdown();
        connection.await.ok();
    }
}

impl LastUse {
    fn extend_to(&self, time: Instant) {
        let mut last = self.lock();
        *last = time.max(*last);
    }

    fn lock(&self) -> MutexGuard<'_, Instant> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
