//! `wasi:http/outgoing-handler`, as another way to do what `http.send` does.
//!
//! wasmtime gives each request a task of its own. Here that task only waits: the request is queued, and
//! sent by the call's own task, so that it is fenced, traced and timed with the call, and cannot outlive it.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use cloudplug_model::{Failure, HttpRequest, HttpResponse};
use futures::channel::mpsc;
use futures::{StreamExt, TryStreamExt};
use http::{HeaderName, HeaderValue, Request, Response};
use http_body_util::{BodyExt, Full};
use tokio::sync::{Semaphore, oneshot};
use wasmtime::component::ResourceTable;
use wasmtime_wasi_http::{Error, RequestOptions, WasiBody, WasiHttpCtx, WasiHttpCtxView, WasiHttpHooks};

use crate::budget::Exceeded;
use crate::http_call::{CONCURRENCY, HttpCall, request_bytes};

/// What one set of headers, or one write to a body, may hold. Each open handle can keep this much in the host.
const BUFFER_BYTES: usize = 64 << 10;

type Answer = Result<Response<WasiBody>, Error>;
type Queued = (Request<WasiBody>, oneshot::Sender<Answer>);
type Completion = Box<dyn Future<Output = Result<(), Error>> + Send>;

pub(crate) struct WasiHttp {
    context: WasiHttpCtx,
    queue: Queue,
}

/// None until the call runs.
struct Queue(Option<mpsc::UnboundedSender<Queued>>);

impl Default for WasiHttp {
    fn default() -> Self {
        let mut context = WasiHttpCtx::new();
        context.set_field_size_limit(BUFFER_BYTES);
        Self { context, queue: Queue(None) }
    }
}

impl WasiHttp {
    pub(crate) fn view<'a>(&'a mut self, table: &'a mut ResourceTable) -> WasiHttpCtxView<'a> {
        WasiHttpCtxView { hooks: &mut self.queue, table, ctx: &mut self.context }
    }

    /// Sends what the plugin queues, until it goes past a limit.
    pub(crate) fn serve(&mut self, call: HttpCall) -> impl Future<Output = Result<(), Exceeded>> + use<> {
        let (queue, queued) = mpsc::unbounded();
        self.queue = Queue(Some(queue));
        let server = Server { call, turns: Semaphore::new(CONCURRENCY), held: Arc::default() };
        async move { queued.map(Ok).try_for_each_concurrent(None, |queued| server.serve(queued)).await }
    }
}

impl WasiHttpHooks for Queue {
    fn set_host_header(&mut self) -> bool {
        false
    }

    fn p2_outgoing_body_chunk_size(&mut self) -> usize {
        BUFFER_BYTES
    }

    /// The plugin's timeouts are ignored, as the host has its own.
    fn send_request(
        &mut self,
        request: Request<WasiBody>,
        _: Option<RequestOptions>,
        _: Completion,
    ) -> Box<dyn Future<Output = Result<(Response<WasiBody>, Completion), Error>> + Send> {
        let (reply, answer) = oneshot::channel();
        if let Some(queue) = &self.0 {
            let _ = queue.unbounded_send((request, reply));
        }
        Box::new(async {
            let response = answer.await.map_err(|_| Error::ConnectionTerminated)??;
            Ok((response, Box::new(async { Ok(()) }) as Completion))
        })
    }
}

struct Server {
    call: HttpCall,
    turns: Semaphore,
    /// The bytes of answers that the plugin has neither read nor dropped.
    held: Arc<AtomicUsize>,
}

impl Server {
    async fn serve(&self, (request, mut reply): Queued) -> Result<(), Exceeded> {
        self.call.traffic.requests.spend(1)?;
        tokio::select! {
            biased;
            // The plugin has given up. If a write had begun, it stays in doubt.
            () = reply.closed() => {}
            answer = self.answer(request) => drop(reply.send(answer?)),
        }
        Ok(())
    }

    async fn answer(&self, request: Request<WasiBody>) -> Result<Answer, Exceeded> {
        let Some(request) = self.read(request).await? else { return Ok(Err(Error::HttpProtocolError)) };
        let _turn = self.turns.acquire().await;
        let outcome = self.call.send(request).await?;
        self.call.record.lock().see_over_wasi(&outcome);
        match outcome {
            Ok(response) => self.response(response),
            Err(failure) => Ok(Err(error(&failure))),
        }
    }

    /// None if the plugin abandoned the body, or made it shorter than it said.
    async fn read(&self, request: Request<WasiBody>) -> Result<Option<HttpRequest>, Exceeded> {
        let (head, mut body) = request.into_parts();
        let text = |(name, value): (&HeaderName, &HeaderValue)| {
            (name.to_string(), String::from_utf8_lossy(value.as_bytes()).into_owned())
        };
        let (method, url) = (head.method.to_string(), head.uri.to_string());
        let mut request =
            HttpRequest { method, url, headers: head.headers.iter().map(text).collect(), body: Vec::new() };
        self.call.traffic.sent.spend(request_bytes(&request))?;
        while let Some(frame) = body.frame().await {
            let Ok(frame) = frame else { return Ok(None) };
            let data = frame.into_data().unwrap_or_default();
            self.call.traffic.sent.spend(data.len())?;
            request.body.extend_from_slice(&data);
        }
        Ok(Some(request))
    }

    fn response(&self, HttpResponse { status, headers, body }: HttpResponse) -> Result<Answer, Exceeded> {
        self.call.check_held(self.held.fetch_add(body.len(), Ordering::Relaxed) + body.len())?;
        let body = Full::new(Bytes::from_owner(HeldBody { body, held: self.held.clone() }));
        // A name from which a credential was removed is no longer a valid one.
        let headers = headers.into_iter().filter(|(name, _)| HeaderName::try_from(name).is_ok());
        let head =
            headers.fold(Response::builder().status(status), |head, (name, value)| head.header(name, value));
        Ok(head.body(body.map_err(Error::from).boxed_unsync()).map_err(|_| Error::HttpProtocolError))
    }
}

/// Counts towards `held` for as long as it lives.
struct HeldBody {
    body: Vec<u8>,
    held: Arc<AtomicUsize>,
}

impl AsRef<[u8]> for HeldBody {
    fn as_ref(&self) -> &[u8] {
        &self.body
    }
}

impl Drop for HeldBody {
    fn drop(&mut self) {
        self.held.fetch_sub(self.body.len(), Ordering::Relaxed);
    }
}

fn error(failure: &Failure) -> Error {
    if failure.is_denial() {
        Error::HttpRequestDenied
    } else {
        Error::InternalError(Some(failure.to_string()))
    }
}
