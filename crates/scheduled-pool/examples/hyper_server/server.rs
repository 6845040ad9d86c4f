//! The server. Every deadline in it comes from the pool's `Clock`.

use std::io;
use std::time::Duration;

use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper::{Request, Response, StatusCode};
use hyper_util::rt::TokioIo;
use hyper_util::server::graceful::GracefulShutdown;
use scheduled_pool::{Missed, Repeat, ScheduledPool};
use tokio::net::TcpListener;
use tokio::sync::watch;

/// How long a client has to send a request's header. hyper starts it as soon as it waits for one,
/// so it is also how long an idle connection is kept alive.
pub(crate) const HEADER_LIMIT: Duration = Duration::from_secs(1);
/// How long the work of one request may take, with its wait for a worker.
pub(crate) const REQUEST_LIMIT: Duration = Duration::from_secs(2);
const SHUTDOWN_LIMIT: Duration = Duration::from_secs(30);
const HEARTBEAT: Duration = Duration::from_millis(100);

/// Answers each request with what `handler` makes of its path, which may block.
///
/// When `stop` is ready it accepts no more, finishes the requests in progress, and returns once the
/// pool has terminated. Until then it counts its heartbeats in `beats`.
pub(crate) async fn serve(
    listener: TcpListener,
    pool: ScheduledPool,
    handler: impl Fn(&str) -> String + Clone + Send + 'static,
    beats: watch::Sender<u64>,
    stop: impl Future,
) -> io::Result<()> {
    let clock = pool.clock();
    let mut http = http1::Builder::new();
    http.timer(clock.clone()).header_read_timeout(HEADER_LIMIT);
    let connections = GracefulShutdown::new();
    let mut heartbeat = clock.interval(Repeat::fixed_rate(HEARTBEAT).missed(Missed::Once))?;

    tokio::pin!(stop);
    loop {
        tokio::select! {
            accepted = listener.accept() => {
                let (pool, handler) = (pool.clone(), handler.clone());
                let service = move |request| respond(pool.clone(), handler.clone(), request);
                let socket = TokioIo::new(accepted?.0);
                let connection = http.serve_connection(socket, service_fn(service));
                tokio::spawn(connections.watch(connection));
            }
            run = heartbeat.tick() => {
                beats.send_replace(run.number() + 1);
            }
            _ = &mut stop => break,
        }
    }

    drop(listener);
    let deadline = clock.now() + SHUTDOWN_LIMIT;
    clock.timeout_at(deadline, connections.shutdown()).await?;
    pool.shutdown();
    Ok(clock.timeout_at(deadline, pool.terminated()).await?)
}

async fn respond(
    pool: ScheduledPool,
    handler: impl Fn(&str) -> String + Send + 'static,
    request: Request<Incoming>,
) -> Result<Response<String>, !> {
    let uri = request.uri().clone();
    let (status, body) = match pool.spawn(move || handler(uri.path())) {
        Err(refused) => (StatusCode::SERVICE_UNAVAILABLE, refused.to_string()),
        // Work that nobody waits for any more is cancelled, if it has not started.
        Ok(work) => match pool.timeout(REQUEST_LIMIT, work.cancel_on_drop()).await {
            Ok(Ok(body)) => (StatusCode::OK, body),
            Ok(Err(failed)) => (StatusCode::INTERNAL_SERVER_ERROR, failed.to_string()),
            Err(elapsed) => (StatusCode::GATEWAY_TIMEOUT, elapsed.to_string()),
        },
    };
    let mut response = Response::new(body);
    *response.status_mut() = status;
    Ok(response)
}
