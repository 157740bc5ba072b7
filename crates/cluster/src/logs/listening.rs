//! What a server's log says about its own sockets.

use super::LogLine;

pattern!(
    LISTENING,
    r"\b(?:listening|serving|started|running) (?:\w+ )?(?:on|at):? (?:port(?:\(s\))?:? ?|(?:\w+://)?(?<host>[\d.]{7,}|localhost|\[::1?\]|[*+])?:)(?<port>\d{2,5})\b"
);
// The preface of HTTP/2, and what HTTP/1 servers say about it or about a TLS handshake.
pattern!(OTHER_PROTOCOL, r"PRI \* HTTP/2|invalid character found in method name|bad request version");

pub struct Listener<'l> {
    pub port: u16,
    /// Only the pod itself can then connect.
    pub is_loopback: bool,
    pub line: &'l str,
}

pub fn listeners<'l>(lines: &[&'l LogLine]) -> Vec<Listener<'l>> {
    let listener = |line: &&'l LogLine| {
        let found = LISTENING.captures(&line.text)?;
        let is_loopback =
            found.name("host").is_some_and(|host| ["127.0.0.1", "[::1]"].contains(&host.as_str()));
        Some(Listener { port: found["port"].parse().ok()?, is_loopback, line: &line.text })
    };
    lines.iter().filter_map(listener).collect()
}

/// Whether an HTTP/1 server complains of requests in another protocol.
pub fn gets_other_protocol(lines: &[&LogLine]) -> bool {
    lines.iter().any(|line| OTHER_PROTOCOL.is_match(&line.text))
}
