//! Running the `inquest` binary, and what a run costs.

use std::{
    env, fs,
    io::{Read, Seek},
    net::{SocketAddr, TcpListener, TcpStream},
    path::{Path, PathBuf},
    process::{Child, Command, Output, Stdio},
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use wait4::Wait4;

const START_DEADLINE: Duration = Duration::from_secs(60);

/// `INQUEST_BIN`, or else the `inquest` beside this program, which is first built if Cargo started us.
pub fn inquest_binary() -> Result<PathBuf> {
    if let Some(path) = env::var_os("INQUEST_BIN") {
        return Ok(path.into());
    }
    if let Some(cargo) = env::var_os("CARGO") {
        let profile = if cfg!(debug_assertions) { "dev" } else { "release" };
        let built = Command::new(cargo).args(["build", "-p", "inquest", "--profile", profile]).status()?;
        ensure!(built.success(), "could not build inquest");
    }
    let path = env::current_exe()?.with_file_name("inquest");
    ensure!(path.exists(), "{} is missing: build it, or set INQUEST_BIN", path.display());
    Ok(path)
}

pub struct Measured {
    pub output: Output,
    pub elapsed: Duration,
    pub cpu: Duration,
    /// Linux starts a child's count at its parent's peak, so the caller must itself stay small.
    pub peak_bytes: u64,
}

/// Runs a command to its end.
pub fn measure(command: &mut Command) -> Result<Measured> {
    let (mut stdout, mut stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let started = Instant::now();
    let child = command.spawn().with_context(|| format!("cannot run {:?}", command.get_program()))?;
    let used = child.wait4()?;
    let elapsed = started.elapsed();
    Ok(Measured {
        output: Output { status: used.status, stdout: reread(&mut stdout)?, stderr: reread(&mut stderr)? },
        elapsed,
        cpu: used.rusage.utime + used.rusage.stime,
        peak_bytes: used.rusage.maxrss,
    })
}

fn reread(file: &mut fs::File) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes)?;
    Ok(bytes)
}

/// A loopback address that nothing listened on a moment ago.
pub fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}

/// A running `inquest serve`. Dropping it sends SIGKILL.
pub struct Server {
    child: Child,
    address: SocketAddr,
    started: Instant,
}

impl Server {
    /// Returns once it listens. `adjust` adds arguments and environment.
    pub fn start(
        binary: &Path,
        address: SocketAddr,
        data: &Path,
        adjust: impl FnOnce(&mut Command),
    ) -> Result<Self> {
        let mut log = tempfile::tempfile()?;
        let mut command = Command::new(binary);
        command.args(["serve", "--listen", &address.to_string(), "--data"]).arg(data);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(log.try_clone()?);
        adjust(&mut command);
        let started = Instant::now();
        let child = command.spawn().with_context(|| format!("cannot run {}", binary.display()))?;
        let mut server = Self { child, address, started };
        while TcpStream::connect(address).is_err() {
            if server.child.try_wait()?.is_some() || started.elapsed() > START_DEADLINE {
                bail!("inquest serve did not start: {}", String::from_utf8_lossy(&reread(&mut log)?));
            }
            thread::sleep(Duration::from_millis(10));
        }
        Ok(server)
    }

    /// `path` starts with a slash, or is empty.
    pub fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.address)
    }

    pub fn age(&self) -> Duration {
        self.started.elapsed()
    }

    pub fn resident_bytes(&self) -> Result<u64> {
        self.memory("VmRSS:")
    }

    pub fn peak_bytes(&self) -> Result<u64> {
        self.memory("VmHWM:")
    }

    fn memory(&self, key: &str) -> Result<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id()))?;
        let line = status.lines().find_map(|line| line.strip_prefix(key)).context("the server has exited")?;
        Ok(line.trim_end_matches("kB").trim().parse::<u64>()? * 1024)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Both fail only if it has already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
