//! A TCP relay that adds a round trip. It loses nothing and has no limit on bandwidth.

use std::io::{self, Read, Write};
use std::net::{Shutdown, SocketAddr, TcpListener, TcpStream};
use std::sync::mpsc;
use std::thread;
use std::time::{Duration, Instant};

/// Relays to `server` until the process ends, and returns the address to connect to.
pub fn start(server: &'static str, round_trip: Duration) -> SocketAddr {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let address = listener.local_addr().unwrap();
    thread::spawn(move || {
        for client in listener.incoming().flatten() {
            thread::spawn(move || relay(&client, &TcpStream::connect(server)?, round_trip));
        }
    });
    address
}

fn relay(client: &TcpStream, server: &TcpStream, round_trip: Duration) -> io::Result<()> {
    // TCP's handshake, which the kernel has answered at once.
    thread::sleep(round_trip);
    thread::scope(|scope| {
        scope.spawn(|| forward(client, server, round_trip / 2));
        forward(server, client, round_trip / 2)
    })
}

fn forward(mut from: &TcpStream, mut to: &TcpStream, delay: Duration) -> io::Result<()> {
    to.set_nodelay(true)?;
    let (send, in_flight) = mpsc::channel();
    thread::scope(|scope| {
        scope.spawn(move || {
            let mut buffer = vec![0; 256 << 10];
            while let Ok(length @ 1..) = from.read(&mut buffer) {
                _ = send.send((Instant::now() + delay, buffer[..length].to_vec()));
            }
        });
        for (due, bytes) in in_flight {
            thread::sleep(due.saturating_duration_since(Instant::now()));
            to.write_all(&bytes)?;
        }
        to.shutdown(Shutdown::Write)
    })
}
