//! Connecting every process to every other.
//!
//! timely's own set-up trusts whoever connects, and its links never notice a cut.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream, ToSocketAddrs};
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use socket2::{SockRef, TcpKeepalive};
use soilflow_records::Digest;

use super::Cluster;
use crate::{Event, Options};

const PATIENCE: Duration = Duration::from_secs(2);
const RETRY: Duration = Duration::from_millis(100);
const TELL_EVERY: Duration = Duration::from_secs(30);
/// A link on which nothing is acknowledged for this long is broken.
#[cfg(target_os = "linux")]
const SILENCE: Duration = Duration::from_secs(15);

/// One socket for each other process, once all are there. `None` if the run is stopped before that.
pub(crate) fn connect(
    cluster: &Cluster,
    options: &Options,
    report: &mut dyn FnMut(Event),
) -> Result<Option<Vec<Option<TcpStream>>>> {
    let Cluster { addresses, process } = cluster;
    let own = &addresses[*process];
    let listener = TcpListener::bind(own).with_context(|| format!("cannot listen on {own}"))?;
    listener.set_nonblocking(true)?;
    let terms = Digest::of(&(env!("CARGO_PKG_VERSION"), addresses, options.workers));
    let mut links: Vec<Option<TcpStream>> = addresses.iter().map(|_| None).collect();
    let (mut told, mut has_met_stranger) = (Instant::now() - (TELL_EVERY - PATIENCE), false);
    while !options.stop.load(Ordering::Relaxed) {
        // A process that died while the others were awaited will come back on a new link.
        links.iter_mut().for_each(|link| drop(link.take_if(|link| is_closed(link))));
        let missing: Vec<_> =
            (0..links.len()).filter(|peer| peer != process && links[*peer].is_none()).collect();
        if missing.is_empty() {
            return Ok(Some(links));
        }
        let dialled = missing
            .iter()
            .filter(|peer| *peer < process)
            .filter_map(|peer| dial(&addresses[*peer]));
        let accepted = std::iter::from_fn(|| listener.accept().ok()).map(|(link, _)| link);
        for mut link in dialled.chain(accepted) {
            match greet(&mut link, terms, *process) {
                Ok(Some(peer)) if peer < links.len() && peer != *process => {
                    links[peer] = Some(link)
                }
                Ok(_) => has_met_stranger = true,
                Err(_) => {}
            }
        }
        if told.elapsed() >= TELL_EVERY {
            let names: Vec<_> = missing.iter().map(|peer| addresses[*peer].as_str()).collect();
            let hint = if has_met_stranger {
                "; one that answered has another --cluster, --workers or version"
            } else {
                ""
            };
            report(Event::Notice(&format!(
                "waiting for the processes at {}{hint}",
                names.join(", ")
            )));
            told = Instant::now();
        }
        std::thread::sleep(RETRY);
    }
    Ok(None)
}

fn dial(address: &str) -> Option<TcpStream> {
    address
        .to_socket_addrs()
        .ok()?
        .find_map(|address| TcpStream::connect_timeout(&address, PATIENCE).ok())
}

/// The peer's number, if it runs on the same terms.
fn greet(link: &mut TcpStream, terms: Digest, process: usize) -> io::Result<Option<usize>> {
    let own = format!("{terms}{process:08}");
    let mut theirs = vec![0; own.len()];
    link.set_nonblocking(false)?;
    link.set_read_timeout(Some(PATIENCE))?;
    link.write_all(own.as_bytes())?;
    link.read_exact(&mut theirs)?;
    link.set_read_timeout(None)?;
    link.set_nodelay(true)?;
    let socket = SockRef::from(&*link);
    socket.set_tcp_keepalive(&TcpKeepalive::new().with_time(PATIENCE).with_interval(PATIENCE))?;
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(Some(SILENCE))?;
    Ok(String::from_utf8_lossy(&theirs)
        .strip_prefix(&terms.to_string())
        .and_then(|peer| peer.parse().ok()))
}

fn is_closed(link: &TcpStream) -> bool {
    let peeked = link.set_nonblocking(true).and_then(|()| link.peek(&mut [0]));
    peeked.map_or_else(|error| error.kind() != io::ErrorKind::WouldBlock, |bytes| bytes == 0)
}
