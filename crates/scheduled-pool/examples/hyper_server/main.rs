//! A hyper server whose deadlines come from a `Clock`, and whose blocking work runs on a pool.
//!
//! `server.rs` is the part to copy. This file connects clients to it on loopback, and checks that
//! slow and idle connections are cut off, that a request's deadline and the heartbeat hold while
//! every worker is blocked, and that a shutdown lets a request finish. tokio's timers stay off.
//!
//! ```sh
//! cargo run --example hyper_server --features hyper
//! ```

mod server;

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use scheduled_pool::{Clock, ScheduledPool};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{RwLock, oneshot, watch};

use server::{HEADER_LIMIT, REQUEST_LIMIT};

const WORKERS: usize = 2;
const CLOCK: Clock = Clock::system();

/// What the handler calls. Whoever holds `stall` for writing makes every call hang.
#[derive(Default)]
struct Database {
    stall: RwLock<()>,
    calls: watch::Sender<usize>,
}

impl Database {
    fn query(&self, key: &str) -> String {
        self.calls.send_modify(|calls| *calls += 1);
        let _not_stalled = self.stall.blocking_read();
        format!("the value of {key}")
    }

    /// Is ready once `more` calls have begun since this one.
    fn after_calls(&self, more: usize) -> impl Future<Output = ()> + use<> {
        let mut calls = self.calls.subscribe();
        let wanted = *calls.borrow() + more;
        async move { drop(calls.wait_for(|&calls| calls >= wanted).await) }
    }
}

/// Sends one request, and returns all that comes until the server closes the connection.
async fn get(server: SocketAddr, connection: &str) -> io::Result<String> {
    let mut socket = TcpStream::connect(server).await?;
    let request = format!("GET /key HTTP/1.1\r\nHost: test\r\nConnection: {connection}\r\n\r\n");
    socket.write_all(request.as_bytes()).await?;
    let mut response = String::new();
    socket.read_to_string(&mut response).await?;
    Ok(response)
}

#[track_caller]
fn assert_status(response: &str, status: u16) {
    assert!(response.starts_with(&format!("HTTP/1.1 {status} ")), "{response:?}");
}

async fn slow_header_is_cut_off(server: SocketAddr) -> io::Result<()> {
    let start = Instant::now();
    let mut socket = TcpStream::connect(server).await?;
    socket.write_all(b"GET /key HTTP/1.1\r\nX-Slow: ").await?;
    while socket.write_all(b"a").await.is_ok() {
        CLOCK.sleep(HEADER_LIMIT / 20).await;
    }
    assert!(start.elapsed() >= HEADER_LIMIT, "the header was cut off too soon");
    println!("a slow header was cut off after {:.2?}", start.elapsed());
    Ok(())
}

async fn idle_connection_is_closed(server: SocketAddr) -> io::Result<()> {
    let start = Instant::now();
    assert_status(&get(server, "keep-alive").await?, 200);
    assert!(start.elapsed() >= HEADER_LIMIT, "the connection was not kept alive");
    println!("an idle connection was closed after {:.2?}", start.elapsed());
    Ok(())
}

async fn time_is_kept_while_every_worker_is_blocked(
    server: SocketAddr,
    database: &Database,
    mut beats: watch::Receiver<u64>,
) -> io::Result<()> {
    let _stall = database.stall.write().await;
    let all_blocked = database.after_calls(WORKERS);
    let blocking = [(); WORKERS].map(|()| tokio::spawn(get(server, "close")));
    all_blocked.await;

    let start = Instant::now();
    assert_status(&get(server, "close").await?, 504);
    assert!(start.elapsed() >= REQUEST_LIMIT, "the request was given up too soon");
    println!("with every worker blocked, a request timed out after {:.2?}", start.elapsed());
    for request in blocking {
        assert_status(&request.await??, 504);
    }
    beats.mark_unchanged();
    beats.changed().await.map_err(io::Error::other)?;
    println!("the heartbeat went on, to beat {}", *beats.borrow());
    Ok(())
}

async fn run() -> io::Result<()> {
    let (pool, database) = (ScheduledPool::new(WORKERS), Arc::new(Database::default()));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let server = listener.local_addr()?;
    let ((stop, stopped), (beat, beats)) = (oneshot::channel::<()>(), watch::channel(0));
    let backend = Arc::clone(&database);
    let handler = move |path: &str| backend.query(path);
    let serving = tokio::spawn(server::serve(listener, pool.clone(), handler, beat, stopped));
    println!("listening on {server}");

    tokio::try_join!(slow_header_is_cut_off(server), idle_connection_is_closed(server))?;
    time_is_kept_while_every_worker_is_blocked(server, &database, beats).await?;

    // Stop the server in the middle of a request.
    let stall = database.stall.write().await;
    let has_begun = database.after_calls(1);
    let last_request = tokio::spawn(get(server, "keep-alive"));
    has_begun.await;
    drop(stop);
    while TcpStream::connect(server).await.is_ok() {
        CLOCK.sleep(Duration::from_millis(10)).await;
    }
    drop(stall);
    assert_status(&last_request.await??, 200);
    serving.await??;
    assert!(pool.is_terminated());
    println!("the shutdown let the last request finish");
    Ok(())
}

fn main() -> io::Result<()> {
    let runtime = tokio::runtime::Builder::new_multi_thread().enable_io().build()?;
    runtime.block_on(CLOCK.timeout(Duration::from_secs(60), run()))??;
    println!("OK: every deadline held.");
    Ok(())
}
