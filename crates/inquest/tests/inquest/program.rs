//! Runs the binary in a scratch home folder, with none of the caller's environment.

use std::{
    fs::{self, File},
    path::PathBuf,
    process::{Child, Command, ExitStatus},
    thread,
    time::{Duration, Instant},
};

use reqwest::blocking::{Client, RequestBuilder};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

/// Generous, for a loaded machine.
const DEADLINE: Duration = Duration::from_secs(90);

pub struct Home(pub TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Dropping it is `kill -9`.
pub struct Process(pub Child);

pub struct Server {
    pub url: String,
    process: Process,
    log: NamedTempFile,
    client: Client,
}

impl Home {
    pub fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl ToString) {
        fs::write(self.path(name), content.to_string()).unwrap();
    }

    /// `line` is split at spaces.
    pub fn inquest(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_inquest"));
        command.args(line.split(' ')).current_dir(self.0.path()).env_clear().env("HOME", self.0.path());
        command.envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.inquest(line))
    }

    pub fn serve(&self, variables: &[(&str, &str)]) -> Server {
        Server::start(self.inquest("serve --listen 127.0.0.1:0 --data data").envs(variables.iter().copied()))
    }

    /// Serves from a shell that has first run `setup`.
    pub fn serve_after(&self, setup: &str) -> Server {
        let script = format!("{setup} && exec \"$0\" serve --listen 127.0.0.1:0 --data data");
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", &script, env!("CARGO_BIN_EXE_inquest")]).current_dir(self.0.path()).env_clear();
        Server::start(&mut shell)
    }

    /// Runs SQL on the journal in `data`.
    pub fn sql(&self, statements: &str) {
        rusqlite::Connection::open(self.path("data/journal.db")).unwrap().execute_batch(statements).unwrap();
    }

    /// Every file below it, however deep.
    pub fn files(&self) -> Vec<PathBuf> {
        let (mut files, mut folders) = (Vec::new(), vec![self.0.path().to_owned()]);
        while let Some(folder) = folders.pop() {
            for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
                if path.is_dir() { folders.push(path) } else { files.push(path) }
            }
        }
        files.sort();
        files
    }
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { code: output.status.code(), stdout, stderr }
    }

    /// Checks the exit code, and that the text was printed on one stream or the other.
    #[track_caller]
    pub fn expect(self, code: i32, text: &str) -> Self {
        let printed = format!("{}{}", self.stdout, self.stderr);
        assert!(self.code == Some(code) && printed.contains(text), "exit {:?}, {printed:.3000}", self.code);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().ok();
        self.0.wait().ok();
    }
}

impl Server {
    pub fn start(command: &mut Command) -> Self {
        let log = NamedTempFile::new().unwrap();
        let mut process =
            Process(command.stderr(File::options().append(true).open(&log).unwrap()).spawn().unwrap());
        let url = eventually("the server's address", || {
            let log = fs::read_to_string(&log).unwrap();
            assert!(process.0.try_wait().unwrap().is_none(), "the server exited: {log}");
            Some(log.split_once("listening on ")?.1.split_once('\n')?.0.to_owned())
        });
        Self { url, process, log, client: client() }
    }

    pub fn get(&self, path: &str) -> RequestBuilder {
        self.client.get(format!("{}{path}", self.url))
    }

    pub fn post(&self, path: &str, body: &Value) -> RequestBuilder {
        self.client.post(format!("{}{path}", self.url)).json(body)
    }

    #[track_caller]
    pub fn accept(&self, path: &str, body: &Value) -> Value {
        let (status, answer) = answer(self.post(path, body));
        assert_eq!(status, 200, "{answer}");
        answer
    }

    pub fn incidents(&self) -> Vec<Value> {
        answer(self.get("/api/incidents?limit=10000")).1["incidents"].as_array().unwrap().clone()
    }

    /// The newest incident, once the value at `pointer` is as expected.
    #[track_caller]
    pub fn incident_with(&self, pointer: &str, expected: &str) -> Value {
        eventually(&format!("{pointer} = {expected}"), || {
            self.incidents()
                .into_iter()
                .next()
                .filter(|incident| incident.pointer(pointer).is_some_and(|at| at == expected))
        })
    }

    pub fn log(&self) -> String {
        fs::read_to_string(&self.log).unwrap()
    }

    pub fn pid(&self) -> Pid {
        Pid::from_child(&self.process.0)
    }

    pub fn terminate(mut self) -> ExitStatus {
        kill_process(self.pid(), Signal::TERM).unwrap();
        eventually("the server's exit", || self.process.0.try_wait().unwrap())
    }
}

pub fn client() -> Client {
    Client::builder().no_proxy().tls_certs_only([]).timeout(DEADLINE).build().unwrap()
}

/// The status, and the body if it is JSON.
pub fn answer(request: RequestBuilder) -> (u16, Value) {
    let response = request.send().unwrap();
    (response.status().as_u16(), response.json().unwrap_or_default())
}

#[track_caller]
pub fn eventually<T>(what: &str, mut attempt: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = attempt() {
            return found;
        }
        assert!(started.elapsed() < DEADLINE, "gave up waiting for {what}");
        thread::sleep(Duration::from_millis(25));
    }
}
