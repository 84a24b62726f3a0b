//! Detects a test that tries to connect to a server outside the sandbox, even if the code swallows the error.
//!
//! The binary runs inside the sandbox, around the test command. It listens on the ports on which the machine has
//! servers, and reads the kernel's counts of packets that had nowhere to go.

use crate::{platform, process};
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use std::{env, fs, thread};

/// The words that start [`watch`], to be followed by the command.
pub(super) fn watcher(log: &Path) -> Vec<OsString> {
    let Ok(binary) = env::current_exe() else { return Vec::new() };
    let tables = ["/proc/net/tcp", "/proc/net/tcp6"].into_iter().flat_map(fs::read_to_string).collect::<String>();
    let ports = listening_ports(&tables).into_iter().map(|port| format!("--port={port}").into());
    [binary.into(), "watch-network".into(), log.into()].into_iter().chain(ports).chain(["--".into()]).collect()
}

/// Runs `command`, notes in `log` what it reached for, and returns its status.
pub fn watch(log: &Path, ports: &[u16], command: &mut Command) -> u8 {
    let note = |log: &Path, what: &str| {
        let _ = fs::File::options().append(true).open(log).and_then(|mut log| writeln!(log, "{what}"));
    };
    let hosts = [IpAddr::from(Ipv4Addr::LOCALHOST), IpAddr::from(Ipv6Addr::LOCALHOST)];
    for (host, port) in ports.iter().flat_map(|port| hosts.map(|host| (host, *port))) {
        let (Ok(listener), log) = (TcpListener::bind((host, port)), log.to_owned()) else { continue };
        let listen = move || {
            let connection = listener.accept();
            note(&log, &format!("a server of this machine, on port {port}"));
            drop(connection);
        };
        let _ = thread::Builder::new().stack_size(64 << 10).spawn(listen);
    }
    let check = move |log: &Path| {
        let reached_out = has_undeliverable_packets(&fs::read_to_string("/proc/net/snmp").unwrap_or_default());
        reached_out.then(|| note(log, "the network")).is_some()
    };
    // A test that retries for ever is killed together with this process.
    let early = log.to_owned();
    let _ = thread::Builder::new().spawn(move || {
        while !check(&early) {
            thread::sleep(Duration::from_millis(250));
        }
    });
    // As a shell does, and as the runners' callers expect.
    let Ok(status) = process::interact(command).inspect_err(|error| eprintln!("{error}")) else { return 127 };
    check(log);
    status.code().or(platform::signal_of(status).map(|signal| 128 + signal)).unwrap_or(1) as u8
}

/// The files through which programs of this machine can be reached.
pub(super) fn sockets() -> BTreeSet<PathBuf> {
    let table = fs::read_to_string("/proc/net/unix").unwrap_or_default();
    table.lines().filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..]))).collect()
}

fn listening_ports(table: &str) -> BTreeSet<u16> {
    const LISTEN: &str = "0A";
    let port = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [_, local, _, LISTEN, ..] => u16::from_str_radix(local.rsplit(':').next()?, 16).ok(),
        _ => None,
    };
    table.lines().filter_map(port).collect()
}

/// The table has a line of names and then a line of counts for each protocol.
fn has_undeliverable_packets(table: &str) -> bool {
    let lines: Vec<&str> = table.lines().collect();
    let mut counts = lines.chunks_exact(2).flat_map(|pair| pair[0].split(' ').zip(pair[1].split(' ')));
    counts.any(|(name, count)| name == "OutNoRoutes" && count != "0")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_listening_sockets_are_servers() {
        let table = "sl local rem st\n 0: 0100007F:1538 00000000:0000 0A 0\n 1: 0100007F:9C40 0100007F:1538 01 0\n";
        assert_eq!(Vec::from_iter(listening_ports(table)), [5432]);
    }

    #[test]
    fn a_packet_with_no_route_is_an_attempt_to_reach_the_network() {
        let table = |count: u8| format!("Ip: InReceives OutNoRoutes\nIp: 7 {count}\nTcp: AttemptFails\nTcp: 3\n");
        assert!(has_undeliverable_packets(&table(1)) && !has_undeliverable_packets(&table(0)));
    }
}
