//! Runs one approved command, once.

use std::{env, process::Stdio, time::Duration};

use inquest_kubernetes::FixError;
use rustix::process::{Pid, Signal, kill_process_group};
use tokio::{
    io::{self, AsyncRead, AsyncReadExt},
    time::timeout,
};

use crate::{HttpRequest, RunEnd, action::Command};

const MAX_OUTPUT_BYTES: usize = 16 << 10;
/// Something that the program left running may hold its output open for ever.
const OUTPUT_GRACE: Duration = Duration::from_millis(500);

/// How it ended, and its status and output, not yet redacted.
pub(super) async fn execute(command: &Command, limit: Duration) -> (RunEnd, String) {
    let outcome = match command {
        Command::Program { argv, env } => {
            let outcome = run(argv, env, limit).await;
            outcome.map_err(|error| format!("cannot start {}: {error}", argv[0]))
        }
        Command::Http(request) => send(request, limit).await,
        Command::Kubernetes(fix) => match fix.apply(limit).await {
            Ok(done) => Ok((RunEnd::Succeeded, done)),
            Err(FixError::Unknown(why)) => Ok((RunEnd::Unknown, why)),
            Err(FixError::NotDone(why)) => Err(why),
        },
    };
    let (end, detail) = outcome.unwrap_or_else(|reason| (RunEnd::Failed, reason));
    (end, detail.trim().to_owned())
}

async fn run(argv: &[String], allowed: &[String], limit: Duration) -> io::Result<(RunEnd, String)> {
    let names = allowed.iter().map(String::as_str).chain(["PATH", "HOME"]);
    let mut child = tokio::process::Command::new(&argv[0])
        .args(&argv[1..])
        .env_clear()
        .envs(names.filter_map(|name| Some((name, env::var_os(name)?))))
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        // A group of its own, so that Ctrl-C spares it and a timeout reaches its children.
        .process_group(0)
        .spawn()?;
    let (stdout, stderr) = (child.stdout.take(), child.stderr.take());
    let (mut printed, mut complained) = (Vec::new(), Vec::new());
    let status = {
        let output = futures::future::maybe_done(async {
            tokio::join!(drain(stdout, &mut printed), drain(stderr, &mut complained));
        });
        tokio::pin!(output);
        let exit = timeout(limit, child.wait());
        tokio::pin!(exit);
        let status = tokio::select! {
            biased;
            status = &mut exit => status,
            () = &mut output => exit.await,
        };
        drop(timeout(OUTPUT_GRACE, output).await);
        status
    };
    let (end, status) = match status {
        Ok(Ok(status)) if status.success() => (RunEnd::Succeeded, status.to_string()),
        Ok(Ok(status)) => (RunEnd::Failed, status.to_string()),
        Ok(Err(error)) => (RunEnd::Unknown, error.to_string()),
        Err(_) => {
            if let Some(group) = child.id().and_then(|id| Pid::from_raw(id.cast_signed())) {
                // It fails only if the group has just ended by itself.
                kill_process_group(group, Signal::KILL).ok();
            }
            (RunEnd::Unknown, format!("stopped after {limit:?}"))
        }
    };
    complained.append(&mut printed);
    Ok((end, format!("{status}\n{}", String::from_utf8_lossy(&complained))))
}

/// Keeps the start, and reads the rest so that the program is not blocked on it.
async fn drain(pipe: Option<impl AsyncRead + Unpin>, kept: &mut Vec<u8>) {
    let Some(mut pipe) = pipe else { return };
    if (&mut pipe).take(MAX_OUTPUT_BYTES as u64).read_to_end(kept).await.is_ok() {
        io::copy(&mut pipe, &mut io::sink()).await.ok();
    }
}

/// An `Err` means that nothing was sent.
async fn send(request: &HttpRequest, limit: Duration) -> Result<(RunEnd, String), String> {
    // A redirect would take the request somewhere that the approver was not shown.
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).timeout(limit);
    let method = request.method.parse().map_err(|_| "the method is not valid")?;
    let mut builder = client.build().map_err(describe)?.request(method, &request.url);
    for (name, value) in &request.headers {
        builder = builder.header(name, value);
    }
    for (name, variable) in &request.headers_from_env {
        builder = builder.header(name, env::var(variable).map_err(|_| format!("{variable} is not set"))?);
    }
    let mut response = match builder.body(request.body.clone()).send().await {
        Ok(response) => response,
        Err(error) if error.is_connect() || error.is_builder() => return Err(describe(error)),
        Err(error) => return Ok((RunEnd::Unknown, describe(error))),
    };
    let mut body = Vec::new();
    while body.len() < MAX_OUTPUT_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend(chunk);
    }
    let end = match response.status().as_u16() {
        200..300 => RunEnd::Succeeded,
        // A gateway lost sight of the request, which may have been carried out behind it.
        502 | 504 => RunEnd::Unknown,
        _ => RunEnd::Failed,
    };
    Ok((end, format!("HTTP {}\n{}", response.status(), String::from_utf8_lossy(&body))))
}

/// The innermost cause, without the URL, which may hold a secret.
pub(super) fn describe(error: reqwest::Error) -> String {
    let error = error.without_url();
    let mut cause: &dyn std::error::Error = &error;
    while let Some(inner) = cause.source() {
        cause = inner;
    }
    cause.to_string()
}
