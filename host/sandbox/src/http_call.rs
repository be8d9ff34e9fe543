//! The HTTP of one call, by either interface. It counts what passes, and leaves policy to [`cloudplug_model::Http`].

use std::sync::Arc;
use std::time::Duration;

use cloudplug_model::{Access, Caller, Http, HttpRequest, HttpResponse, Outcome, WriteOutcome};
use parking_lot::Mutex;

use crate::budget::{Exceeded, Traffic};
use crate::clock::Clock;
use crate::state::{CallRecord, GuestState};
use crate::writes::Writes;

/// How many requests of one call are under way at once.
pub(crate) const CONCURRENCY: usize = 8;

pub(crate) struct HttpCall {
    egress: Arc<dyn Http>,
    access: Access,
    clock: Arc<Clock>,
    writes: Arc<Writes>,
    memory_limit: u64,
    pub(crate) traffic: Arc<Traffic>,
    pub(crate) record: Arc<Mutex<CallRecord>>,
}

impl HttpCall {
    pub(crate) fn new(state: &GuestState) -> Self {
        Self {
            egress: state.environment.http.clone(),
            access: state.function.access,
            clock: state.clock.clone(),
            writes: state.writes.clone(),
            memory_limit: state.memory.limit,
            traffic: state.traffic.clone(),
            record: state.record.clone(),
        }
    }

    /// The caller has charged for the request.
    pub(crate) async fn send(&self, request: HttpRequest) -> Result<Outcome<HttpResponse>, Exceeded> {
        self.record.lock().attempts += 1;
        let outcome = self.egress.send(request, self).await;
        self.record.lock().see_attempt(&outcome);
        self.traffic.received.spend(outcome.as_ref().map_or(0, response_bytes))?;
        Ok(outcome)
    }

    /// The host does not pile up more answers than the plugin could take.
    pub(crate) fn check_held(&self, bytes: usize) -> Result<(), Exceeded> {
        if bytes as u64 > self.memory_limit { Err(Exceeded::Memory(self.memory_limit)) } else { Ok(()) }
    }
}

impl Caller for HttpCall {
    fn access(&self) -> Access {
        self.access
    }

    fn paced(&self, wait: Duration) {
        self.clock.excuse(wait);
    }

    fn write_began(&self) {
        self.writes.begin(1);
    }

    fn write_ended(&self, outcome: WriteOutcome) {
        self.writes.end(outcome);
    }
}

pub(crate) fn request_bytes(request: &HttpRequest) -> usize {
    request.method.len() + request.url.len() + header_bytes(&request.headers) + request.body.len()
}

pub(crate) fn response_bytes(response: &HttpResponse) -> usize {
    header_bytes(&response.headers) + response.body.len()
}

fn header_bytes(headers: &[(String, String)]) -> usize {
    headers.iter().map(|(name, value)| name.len() + value.len()).sum()
}
