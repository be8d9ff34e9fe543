//! A client for the usual kind of API: JSON bodies, errors with a code and a message, and pages with a token.

use std::convert::identity;
use std::fmt::Display;

use serde::Serialize;
use serde_json::Value;

use crate::http::{Request, Response};
use crate::json::{Fields, find};
use crate::{Failure, FailureKind, Outcome, paging};

/// What all requests to one API share. Any answer but a 2xx is a failure, with its `Retry-After`.
#[derive(Clone, Debug)]
#[must_use]
pub struct Api {
    base: Request,
    code: &'static str,
    message: &'static str,
    classify: fn(Failure) -> Failure,
    request_id_header: &'static str,
}

impl Api {
    /// Until told otherwise, it reads errors as `{"code": …, "message": …}`, and their `X-Request-Id`.
    pub fn new(endpoint: &str) -> Self {
        Self {
            base: Request::get(endpoint),
            code: "code",
            message: "message",
            classify: identity,
            request_id_header: "x-request-id",
        }
    }

    /// Names the [fields](Fields) of an error's body. `classify` gets a failure of
    /// [its status's kind](FailureKind::from_status), and corrects it where the code says more.
    /// An error without the code is [`unrecognised`](Response::unrecognised), and is not passed to it.
    pub fn errors(self, code: &'static str, message: &'static str, classify: fn(Failure) -> Failure) -> Self {
        Self { code, message, classify, ..self }
    }

    pub fn request_id_header(self, name: &'static str) -> Self {
        Self { request_id_header: name, ..self }
    }

    /// Each segment stays one segment, whatever it holds. So do those of the paths below.
    pub fn path<const N: usize>(self, segments: [&str; N]) -> Self {
        Self { base: self.base.path(segments), ..self }
    }

    pub fn query(self, name: &str, value: impl Display) -> Self {
        Self { base: self.base.query(name, value), ..self }
    }

    pub fn header(self, name: &str, value: &str) -> Self {
        Self { base: self.base.header(name, value), ..self }
    }

    pub fn get<const N: usize>(&self, path: [&str; N]) -> Outcome<Value> {
        self.json(self.request("GET", path))
    }

    pub fn post<const N: usize>(&self, path: [&str; N], body: &impl Serialize) -> Outcome<Value> {
        self.json(self.request("POST", path).json(body))
    }

    pub fn put<const N: usize>(&self, path: [&str; N], body: &impl Serialize) -> Outcome<Value> {
        self.json(self.request("PUT", path).json(body))
    }

    pub fn patch<const N: usize>(&self, path: [&str; N], body: &impl Serialize) -> Outcome<Value> {
        self.json(self.request("PATCH", path).json(body))
    }

    pub fn delete<const N: usize>(&self, path: [&str; N]) -> Outcome<Value> {
        self.json(self.request("DELETE", path))
    }

    /// The lists in the field `items` of every page, or a failure. The token in the field `next` is sent as the
    /// query parameter `cursor`, until it is absent, null or empty.
    pub fn pages<const N: usize>(
        &self,
        path: [&str; N],
        items: &str,
        next: &str,
        cursor: &str,
    ) -> Outcome<Vec<Value>> {
        paging::by_token(|token| {
            let first = self.request("GET", path);
            let page = self.json(token.into_iter().fold(first, |request, it| request.query(cursor, it)))?;
            Ok((page.field(items)?, page.field(next)?))
        })
    }

    /// For [`send`](Self::send), where the methods above do not serve.
    pub fn request<const N: usize>(&self, method: &str, path: [&str; N]) -> Request {
        self.base.clone().method(method).path(path)
    }

    pub fn send(&self, request: Request) -> Outcome<Response> {
        let response = request.send()?;
        if response.is_success() {
            return Ok(response);
        }
        Err(self.failure(&response).with_request_id(response.header(self.request_id_header)))
    }

    /// An empty body is null.
    fn json(&self, request: Request) -> Outcome<Value> {
        let response = self.send(request)?;
        if response.body.is_empty() { Ok(Value::Null) } else { response.json() }
    }

    fn failure(&self, response: &Response) -> Failure {
        let body: Value = response.json().unwrap_or_default();
        if !matches!(find(&body, self.code), Value::String(_) | Value::Number(_)) {
            return response.unrecognised();
        }
        let failure =
            body.failure(self.code, self.message).with_kind(FailureKind::from_status(response.status));
        (self.classify)(failure.with_retry_after_ms(response.retry_after_ms()))
    }
}
