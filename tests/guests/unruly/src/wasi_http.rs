//! Requests through `wasi:http`, as a client that knows nothing of cloudplug sends them.

use std::io::{Read, Write};

use wasip2::http::outgoing_handler::{FutureIncomingResponse, handle};
use wasip2::http::types::{Fields, IncomingResponse, Method, OutgoingBody, OutgoingRequest, Scheme};

use crate::cloudplug::provider::types::{Failure, FailureKind};
use crate::modes::report;

/// Sends each of `METHOD URL,METHOD URL` with a body of `bytes`, and reports the last answer or the first error.
pub fn in_turn(steps: &str, bytes: usize) -> Failure {
    let mut last = String::new();
    for step in steps.split(',') {
        match start(step, bytes).and_then(wait).and_then(text) {
            Ok(answer) => last = answer,
            Err(error) => return broken(error),
        }
    }
    report("Answered", last)
}

/// Keeps the answers, and reads none.
pub fn hoard(step: &str, count: usize) {
    let started = Vec::from_iter((0..count).map(|_| start(step, 0)));
    let answers = Vec::from_iter(started.into_iter().map(|started| started.and_then(wait)));
    drop(answers);
}

/// Begins the first request, waits only for the second, and says that nothing was changed.
pub fn give_up(steps: &str) -> Failure {
    let (first, second) = steps.split_once(',').unwrap_or_default();
    let abandoned = start(first, 0);
    drop(start(second, 0).and_then(wait));
    drop(abandoned);
    Failure { kind: FailureKind::NotFound, ..report("Gone", "nothing was changed".into()) }
}

fn broken(error: String) -> Failure {
    Failure { kind: FailureKind::Transient, ..report("FetchFailed", error) }
}

fn start(step: &str, bytes: usize) -> Result<FutureIncomingResponse, String> {
    let (method, url) = step.split_once(" http://").ok_or("a step is METHOD http://URL")?;
    let (authority, path) = url.split_at(url.find('/').unwrap_or(url.len()));
    let request =
        OutgoingRequest::new(Fields::from_list(&[("x-from".into(), b"wasi".into())]).map_err(debug)?);
    request.set_method(&Method::Other(method.into())).map_err(debug)?;
    request.set_scheme(Some(&Scheme::Http)).map_err(debug)?;
    request.set_authority(Some(authority)).map_err(debug)?;
    request.set_path_with_query(Some(path)).map_err(debug)?;
    let body = request.body().map_err(debug)?;
    let pending = handle(request, None).map_err(debug)?;
    let mut stream = body.write().map_err(debug)?;
    let chunk = [b'x'; 60_000];
    for written in (0..bytes).step_by(chunk.len()) {
        stream.write_all(&chunk[..chunk.len().min(bytes - written)]).map_err(debug)?;
    }
    drop(stream);
    OutgoingBody::finish(body, None).map_err(debug)?;
    Ok(pending)
}

fn wait(pending: FutureIncomingResponse) -> Result<IncomingResponse, String> {
    pending.subscribe().block();
    pending.get().ok_or("not ready")?.map_err(debug)?.map_err(debug)
}

fn text(response: IncomingResponse) -> Result<String, String> {
    let (body, mut bytes) = (response.consume().map_err(debug)?, Vec::new());
    body.stream().map_err(debug)?.read_to_end(&mut bytes).map_err(debug)?;
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(1000)]);
    Ok(format!("{} with {} bytes: {start}", response.status(), bytes.len()))
}

fn debug(error: impl std::fmt::Debug) -> String {
    format!("{error:?}")
}
