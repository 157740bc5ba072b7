//! An exception in one line, with the innermost cause that its stack trace names.

use std::fmt;

/// How Java, Node.js and .NET begin the line of a cause. The last of them is the innermost.
const CAUSES: [&str; 3] = ["Caused by: ", "[cause]: ", "---> "];
/// Python prints the innermost exception first, and then one of these.
const PYTHON_LINKS: [&str; 2] =
    ["\n\nThe above exception was the direct cause", "\n\nDuring handling of the above exception"];

/// Any part may be empty.
#[derive(Debug, Clone, Copy, Default)]
pub struct Exception<'a> {
    pub kind: &'a str,
    pub message: &'a str,
    pub stack: &'a str,
}

impl Exception<'_> {
    pub fn is_empty(&self) -> bool {
        self.kind.is_empty() && self.message.is_empty()
    }

    fn innermost(&self) -> Option<&str> {
        let first_link = PYTHON_LINKS.iter().filter_map(|link| self.stack.find(link)).min();
        let of_python = first_link.and_then(|end| {
            let is_exception =
                |line: &&str| !line.starts_with(char::is_whitespace) && !line.starts_with("Traceback");
            self.stack[..end].lines().find(is_exception)
        });
        let cause = |line| CAUSES.iter().find_map(|opening| str::trim_start(line).strip_prefix(opening));
        of_python.or_else(|| self.stack.lines().rev().find_map(cause)).map(str::trim)
    }
}

impl fmt::Display for Exception<'_> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let class = self.kind.rsplit('.').next().unwrap_or_default();
        let outer = match self.message.trim() {
            "" => self.kind.to_owned(),
            message if message.contains(class) => message.to_owned(),
            message => format!("{class}: {message}"),
        };
        // Wrappers often quote what they wrap, less its class and its `[Errno 111]`.
        let is_news = |cause: &&str| {
            !outer.contains(
                cause.split_once(": ").map_or(*cause, |(_, said)| said.rsplit("] ").next().unwrap_or(said)),
            )
        };
        match self.innermost().filter(is_news) {
            Some(cause) => write!(out, "{outer}, caused by {cause}"),
            None => out.write_str(&outer),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_innermost_cause_is_told_once() {
        for (kind, message, stack, told) in [
            (
                "java.io.IOException",
                "call failed",
                "java.io.IOException: call failed\n\tat a.B\nCaused by: x.Wrap\nCaused by: java.net.UnknownHostException: fx\n\t... 3 more",
                "IOException: call failed, caused by java.net.UnknownHostException: fx",
            ),
            (
                "TypeError",
                "fetch failed",
                "TypeError: fetch failed\n    at f {\n  [cause]: Error: connect ECONNREFUSED\n      at g",
                "TypeError: fetch failed, caused by Error: connect ECONNREFUSED",
            ),
            (
                "app.SaveError",
                "not saved",
                "Traceback (most recent call last):\n  File \"a\"\n    write()\nOSError: disk full\n\nDuring handling of the above exception, another exception occurred:\n\nSaveError: not saved",
                "SaveError: not saved, caused by OSError: disk full",
            ),
            ("Wrap", "Wrap: refused", "Wrap: refused\nCaused by: Inner: refused", "Wrap: refused"),
            ("java.net.ConnectException", "", "", "java.net.ConnectException"),
            ("", "it broke", "", "it broke"),
        ] {
            assert_eq!(Exception { kind, message, stack }.to_string(), told);
        }
    }
}
