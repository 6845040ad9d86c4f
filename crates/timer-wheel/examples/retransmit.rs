//! The wheel alone, in a `select!` loop: a sender that retransmits until it is acknowledged.
//!
//! ```sh
//! cargo run --example retransmit
//! ```

use std::collections::{BTreeSet, HashMap};
use std::error::Error;
use std::thread;
use std::time::Duration;

use crossbeam_channel::{Receiver, Sender, select, unbounded};
use timer_wheel::Driver;

const PACKETS: u32 = 1000;
const PATIENCE: Duration = Duration::from_millis(50);

fn is_unlucky(packet: u32) -> bool {
    packet.is_multiple_of(7)
}

/// Acknowledges packets, but misses the first copy of each unlucky one. Returns those that arrived.
fn lossy_peer(packets: Receiver<u32>, acks: Sender<u32>) -> BTreeSet<u32> {
    let (mut missed, mut arrived) = (BTreeSet::new(), BTreeSet::new());
    for packet in packets {
        let is_lost = is_unlucky(packet) && missed.insert(packet);
        if !is_lost && arrived.insert(packet) {
            acks.send(packet).expect("the sender waits for every acknowledgement");
        }
    }
    arrived
}

fn main() -> Result<(), Box<dyn Error>> {
    let ((wire, packets), (acknowledge, acks)) = (unbounded(), unbounded());
    let peer = thread::spawn(|| lossy_peer(packets, acknowledge));
    let (timers, overdue) = Driver::start(Duration::from_millis(1))?;

    let mut in_flight = HashMap::new();
    for packet in 0..PACKETS {
        wire.send(packet)?;
        in_flight.insert(packet, timers.insert(PATIENCE, packet)?);
    }

    let mut resent = BTreeSet::new();
    while !in_flight.is_empty() {
        select! {
            recv(acks) -> packet => {
                in_flight.remove(&packet?).expect("one acknowledgement each").cancel();
            }
            recv(overdue) -> packet => {
                let packet = packet?;
                // Its acknowledgement may have overtaken the timer in the channels.
                if let Some(timer) = in_flight.get_mut(&packet) {
                    wire.send(packet)?;
                    *timer = timers.insert(PATIENCE, packet)?;
                    resent.insert(packet);
                }
            }
        }
    }

    drop(wire);
    assert!(peer.join().expect("the peer panicked").into_iter().eq(0..PACKETS));
    assert!((0..PACKETS).filter(|&packet| is_unlucky(packet)).all(|lost| resent.contains(&lost)));
    println!("OK: all {PACKETS} packets arrived, and {} had to be sent again.", resent.len());
    Ok(())
}
