//! Sends the plugin's requests to its cloud or answers them from a recording, and traces or records them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cloudplug_egress::{Gateway, Grants};
use cloudplug_model::text::printable;
use cloudplug_model::{
    Access, Caller, Failure, FailureKind, Http, HttpRequest, HttpResponse, Info, Outcome, WriteOutcome,
};
use parking_lot::Mutex;
use tracing::{Level, debug, info};

use super::recorder::{CallId, Recorder, Replayer};
use super::redact::Redactor;
use super::{Exchange, Fields, kind_name};
use crate::{Error, Manifest, RecordMode, TRACE_TARGET};

const SEED_LENGTH: usize = 10;
const TRACED_BYTES: usize = 4096;
/// Stands in for an exposed value in a replay. It is valid as hex and as base64.
const REPLAYED_SECRET: &str = "00000000000000000000000000000000";

pub(crate) struct Transport {
    /// A replay never sends through it.
    egress: Arc<dyn Http>,
    pub(super) grants: Grants,
    seed: String,
    replayer: Option<Mutex<Replayer>>,
    state: Mutex<TransportState>,
}

#[derive(Default)]
struct TransportState {
    turns: HashMap<String, u32>,
    turn: CallId,
    redactor: Redactor,
    recorder: Option<Recorder>,
    /// The first request that the recording lacked. The plugin may have ignored that error.
    unrecorded: Option<String>,
}

impl Transport {
    pub fn open(manifest: &Arc<Manifest>, plugin: &Info, record_mode: RecordMode) -> Result<Self, Error> {
        let grants = &manifest.spec.revision.egress;
        let egress = Gateway::new(&manifest.name, manifest.clone())
            .open(grants)
            .map_err(|error| manifest.error(error))?;
        // A user name is often part of the paths and names that a replay needs.
        let values = manifest.secrets.values().flatten().filter(|(key, _)| *key != "username");
        let mut state = TransportState {
            redactor: Redactor::new(values.map(|(_, value)| &value[..])),
            ..TransportState::default()
        };
        let mut seed: String = (0..SEED_LENGTH).map(|_| fastrand::digit(36)).collect();
        let mut replayer = None;
        match record_mode {
            RecordMode::Off => {}
            RecordMode::Record(path) => state.recorder = Some(Recorder::create(path, plugin, seed.clone())?),
            RecordMode::Replay(path) => seed = replayer.insert(Replayer::open(&path)?).seed.clone(),
        }
        Ok(Self {
            egress,
            grants: Grants::new(grants).map_err(|error| manifest.error(error))?,
            seed,
            replayer: replayer.map(Mutex::new),
            state: Mutex::new(state),
        })
    }

    pub fn seed(&self) -> &str {
        &self.seed
    }

    pub fn is_replay(&self) -> bool {
        self.replayer.is_some()
    }

    /// The requests from now on are this function's.
    pub(super) fn begin(&self, function: &str) {
        debug!(target: TRACE_TARGET, "* {function}");
        let mut state = self.state.lock();
        let turn = *state.turns.entry(function.into()).and_modify(|turn| *turn += 1).or_insert(1);
        state.turn = (function.into(), turn);
    }

    pub fn finish(&self) -> Result<(), Error> {
        let mut state = self.state.lock();
        if let Some(recorder) = state.recorder.take() {
            recorder.save()?;
            info!("saved the recording");
            state.redactor.summary().to_string().lines().for_each(|line| info!("{line}"));
        }
        state.unrecorded.take().map_or(Ok(()), |request| Err(Error::NotRecorded(request)))
    }

    /// Enough to recognise a request by, and safe to print.
    pub fn name(&self, request: &HttpRequest) -> String {
        let request = self.state.lock().redactor.request(request);
        let action = Fields::of(&request).action().map(|action| format!(" ({action})")).unwrap_or_default();
        printable(&format!("{} {}{action}", request.method, printable(&request.url, 200)), 400)
    }

    /// Whether the grants call it a write, and the cloud accepted it.
    pub fn went_through(&self, Exchange { request, outcome }: &Exchange) -> bool {
        let witness = WriteWitness::default();
        self.grants.report(request, outcome, &witness);
        witness.0.into_inner() == Some(WriteOutcome::Accepted)
    }

    /// A cloud's refusal may quote the request. The host's own denials show how to write a Secret, and hold none.
    pub fn conceal(&self, mut failure: Failure) -> Failure {
        if !failure.is_denial() {
            failure.message = self.state.lock().redactor.message(&failure.message);
        }
        failure
    }

    pub fn is_revealing(&self, text: &str) -> bool {
        self.state.lock().redactor.is_revealing(text)
    }

    fn replay(
        &self,
        replayer: &mut Replayer,
        request: &HttpRequest,
        access: Access,
    ) -> Outcome<HttpResponse> {
        let access = self.grants.judge(request, access)?;
        let turn = self.state.lock().turn.clone();
        if let Some(exchange) = replayer.answer(&turn, request, access) {
            return exchange.outcome;
        }
        let name = self.name(request);
        let mut state = self.state.lock();
        let nearest = replayer.player.nearest(&state.redactor.request(request));
        let nearest = nearest.map(|difference| format!(", whose {difference}")).unwrap_or_default();
        state.unrecorded.get_or_insert(printable(&format!("{name}{nearest}"), TRACED_BYTES));
        Err(Failure::new(FailureKind::Invalid, "NotRecorded", format!("the recording lacks {name}")))
    }
}

#[async_trait]
impl Http for Transport {
    async fn send(&self, request: HttpRequest, caller: &dyn Caller) -> Outcome<HttpResponse> {
        let outcome = match &self.replayer {
            Some(replayer) => {
                let outcome = self.replay(&mut replayer.lock(), &request, caller.access());
                self.grants.report(&request, &outcome, caller);
                outcome
            }
            None => self.egress.send(request.clone(), caller).await,
        };
        let exchange = Exchange { request, outcome };
        let TransportState { recorder, redactor, turn, .. } = &mut *self.state.lock();
        if recorder.is_some() || tracing::enabled!(target: TRACE_TARGET, Level::DEBUG) {
            let clean = redactor.exchange(&exchange);
            trace(&clean);
            if let Some(recorder) = recorder {
                recorder.add(turn, clean);
            }
        }
        exchange.outcome
    }

    fn check_write(&self, request: &HttpRequest) -> Outcome<()> {
        self.egress.check_write(request)
    }

    fn exposed_secret(&self, key: &str) -> Option<String> {
        let value = self.egress.exposed_secret(key);
        if let (Some(_), Some(recorder)) = (&value, &mut self.state.lock().recorder) {
            recorder.recording.exposed.insert(key.into());
        }
        value.or_else(|| self.replayer.as_ref()?.lock().exposed.contains(key).then(|| REPLAYED_SECRET.into()))
    }
}

/// Stands in for a write function, to hear what egress makes of one exchange.
#[derive(Default)]
struct WriteWitness(Mutex<Option<WriteOutcome>>);

impl Caller for WriteWitness {
    fn access(&self) -> Access {
        Access::Write
    }

    fn paced(&self, _: Duration) {}

    fn write_ended(&self, outcome: WriteOutcome) {
        *self.0.lock() = Some(outcome);
    }
}

fn trace(Exchange { request, outcome }: &Exchange) {
    let show = |arrow: char, first: String, headers: &[(String, String)], body: &[u8]| {
        let headers = headers.iter().map(|(name, value)| format!("{name}: {value}"));
        let body = Some(String::from_utf8_lossy(body).into_owned()).filter(|body| !body.is_empty());
        for line in [first].into_iter().chain(headers).chain(body) {
            debug!(target: TRACE_TARGET, "{arrow} {}", printable(&line, TRACED_BYTES));
        }
    };
    show('>', format!("{} {}", request.method, request.url), &request.headers, &request.body);
    match outcome {
        Ok(response) => show('<', response.status.to_string(), &response.headers, &response.body),
        Err(failure) => show('<', format!("no response ({}): {failure}", kind_name(failure.kind)), &[], &[]),
    }
}
