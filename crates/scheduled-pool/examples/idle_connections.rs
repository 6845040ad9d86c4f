//! A tokio echo server that closes connections when they fall silent.
//!
//! Each connection has one timer for its whole life, and every message pushes it back. The example
//! connects its own clients: some keep talking, and some say hello and nothing more.
//!
//! ```sh
//! cargo run --example idle_connections
//! ```

use std::io;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::{Duration, Instant};

use scheduled_pool::Clock;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;

const IDLE_LIMIT: Duration = Duration::from_millis(1500);
const CLIENTS_OF_EACH_KIND: usize = 20;

async fn serve(listener: TcpListener, clock: Clock) -> io::Result<()> {
    loop {
        let (socket, _) = listener.accept().await?;
        tokio::spawn(echo(socket, clock.clone()));
    }
}

/// Returning closes the socket and cancels the timer.
async fn echo(mut socket: TcpStream, clock: Clock) -> io::Result<()> {
    let mut idle = clock.sleep(IDLE_LIMIT);
    let mut buffer = [0; 1024];
    loop {
        let length = tokio::select! {
            biased;
            read = socket.read(&mut buffer) => read?,
            () = &mut idle => return Ok(()),
        };
        if length == 0 {
            return Ok(());
        }
        idle.reset(IDLE_LIMIT);
        // A client that does not read is as good as silent.
        clock.timeout(IDLE_LIMIT, socket.write_all(&buffer[..length])).await??;
    }
}

/// Fails if the server has closed the connection.
async fn ping(socket: &mut TcpStream) -> io::Result<()> {
    let mut reply = [0; 4];
    socket.write_all(b"ping").await?;
    socket.read_exact(&mut reply).await?;
    assert_eq!(&reply, b"ping");
    Ok(())
}

/// Talks for twice the idle limit, and returns how many messages were echoed.
async fn talkative_client(server: SocketAddr, clock: Clock) -> io::Result<usize> {
    let mut socket = TcpStream::connect(server).await?;
    let (start, mut echoed) = (Instant::now(), 0);
    while start.elapsed() < 2 * IDLE_LIMIT {
        clock.sleep(IDLE_LIMIT / 30).await;
        ping(&mut socket).await?;
        echoed += 1;
    }
    Ok(echoed)
}

/// Sends one message, and returns how long the server then left the connection open.
async fn silent_client(server: SocketAddr, clock: Clock) -> io::Result<Duration> {
    let mut socket = TcpStream::connect(server).await?;
    let last_word = Instant::now();
    ping(&mut socket).await?;
    let length = clock.timeout(20 * IDLE_LIMIT, socket.read(&mut [0])).await??;
    assert_eq!(length, 0, "the server should close the connection without a word");
    Ok(last_word.elapsed())
}

#[tokio::main]
async fn main() -> io::Result<()> {
    let clock = Clock::system();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let server = listener.local_addr()?;
    tokio::spawn(serve(listener, clock.clone()));
    println!("listening on {server}, with an idle limit of {IDLE_LIMIT:?}");

    let (mut talkative, mut silent) = (JoinSet::new(), JoinSet::new());
    for _ in 0..CLIENTS_OF_EACH_KIND {
        talkative.spawn(talkative_client(server, clock.clone()));
        silent.spawn(silent_client(server, clock.clone()));
    }

    let mut waits = silent.join_all().await.into_iter().collect::<io::Result<Vec<_>>>()?;
    waits.sort();
    let (first, last) = (waits[0], waits[waits.len() - 1]);
    println!("{CLIENTS_OF_EACH_KIND} silent clients were closed after {first:.2?} to {last:.2?}");
    assert!(first >= IDLE_LIMIT, "a connection was closed too soon");

    let echoed = talkative.join_all().await.into_iter().sum::<io::Result<usize>>()?;
    println!("{CLIENTS_OF_EACH_KIND} talkative clients stayed connected for {echoed} messages");
    println!("OK: only the silent clients were closed.");
    Ok(())
}
