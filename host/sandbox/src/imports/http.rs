//! The `http` interface.

use cloudplug_model::{HttpRequest, HttpResponse};
use futures::{StreamExt, stream};
use wasmtime::{Result, format_err};

use crate::bindings::{self as wit, http};
use crate::http_call::{CONCURRENCY, HttpCall, request_bytes, response_bytes};
use crate::lower;
use crate::state::GuestState;

type HttpResult = Result<http::HttpResponse, wit::Failure>;

impl http::Host for GuestState {
    async fn send(&mut self, request: http::HttpRequest) -> Result<HttpResult> {
        self.send_all(vec![request]).await?.pop().ok_or_else(|| format_err!("a request went unanswered"))
    }

    async fn send_all(&mut self, requests: Vec<http::HttpRequest>) -> Result<Vec<HttpResult>> {
        let requests = Vec::from_iter(requests.into_iter().map(request));
        self.traffic.requests.spend(requests.len())?;
        self.traffic.sent.spend(requests.iter().map(request_bytes).sum())?;

        let call = &HttpCall::new(self);
        let mut outcomes = stream::iter(requests.into_iter().enumerate())
            .map(|(index, request)| async move { (index, call.send(request).await) })
            .buffer_unordered(CONCURRENCY);

        let mut answers = Vec::new();
        let mut held = 0;
        while let Some((index, outcome)) = outcomes.next().await {
            let outcome = outcome?;
            held += outcome.as_ref().map_or(0, response_bytes);
            call.check_held(held)?;
            answers.push((index, outcome.map(response).map_err(|failure| lower::failure(&failure))));
        }
        answers.sort_by_key(|(index, _)| *index);
        Ok(answers.into_iter().map(|(_, answer)| answer).collect())
    }
}

fn request(http::HttpRequest { method, url, headers, body }: http::HttpRequest) -> HttpRequest {
    HttpRequest { method, url, headers, body }
}

fn response(HttpResponse { status, headers, body }: HttpResponse) -> http::HttpResponse {
    http::HttpResponse { status, headers, body }
}
