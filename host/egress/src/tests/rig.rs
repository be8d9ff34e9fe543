//! A gateway, and a scripted server on loopback.

use std::collections::BTreeMap;
use std::io;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use axum::Router;
use axum::response::Response;
use cloudplug_model::{Access, Caller, Grant, Http, HttpRequest, HttpResponse, Outcome, Secrets};
use http::{HeaderMap, Method, Uri};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::net::TcpListener;

use crate::Gateway;
use crate::wire::DnsLookup;

pub struct As(pub Access);

impl Caller for As {
    fn access(&self) -> Access {
        self.0
    }

    fn paced(&self, _: Duration) {}
}

#[derive(Clone, Debug)]
pub struct ReceivedRequest {
    pub method: Method,
    pub uri: Uri,
    pub headers: HeaderMap,
    pub body: String,
}

impl ReceivedRequest {
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", |value| value.to_str().unwrap())
    }
}

#[derive(Default)]
pub struct TestSecrets(Mutex<BTreeMap<String, Vec<u8>>>);

/// One Secret, named `keys`.
impl Secrets for TestSecrets {
    fn get(&self, name: &str) -> Option<BTreeMap<String, Vec<u8>>> {
        (name == "keys").then(|| self.0.lock().clone())
    }
}

/// Every name is this machine.
struct Loopback;

#[async_trait]
impl DnsLookup for Loopback {
    async fn addresses(&self, _: &str) -> io::Result<Vec<IpAddr>> {
        Ok(vec![IpAddr::from([127, 0, 0, 1])])
    }
}

pub struct TestGateway {
    pub origin: String,
    pub gateway: Gateway,
    /// The host's environment.
    pub variables: Arc<Mutex<BTreeMap<String, String>>>,
    store: Arc<TestSecrets>,
    seen: Arc<Mutex<Vec<ReceivedRequest>>>,
}

impl TestGateway {
    pub async fn new(answer: impl Fn(&ReceivedRequest) -> Response + Send + Sync + 'static) -> Self {
        #[expect(deprecated, reason = "ring is the only provider that is built")]
        let _ = rustls::crypto::ring::default_provider().install_default();
        let (seen, answer) = (Arc::new(Mutex::new(Vec::new())), Arc::new(answer));
        let log = seen.clone();
        let serve = move |method, uri, headers, body| async move {
            let request = ReceivedRequest { method, uri, headers, body };
            log.lock().push(request.clone());
            answer(&request)
        };
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let origin = format!("http://{}", listener.local_addr().unwrap());
        tokio::spawn(axum::serve(listener, Router::new().fallback(serve)).into_future());
        let store = Arc::new(TestSecrets::default());
        let variables = Arc::new(Mutex::new(BTreeMap::new()));
        let environment = variables.clone();
        let environment = Arc::new(move |name: &str| environment.lock().get(name).cloned());
        let gateway = Gateway::within("test", store.clone(), environment, Arc::new(Loopback));
        Self { origin, gateway, variables, store, seen }
    }

    pub fn set_secret(&self, pairs: &[(&str, &str)]) {
        *self.store.0.lock() =
            pairs.iter().map(|(key, value)| ((*key).into(), value.as_bytes().into())).collect();
    }

    /// With one grant, for the whole server unless `more` has a `url`.
    pub fn open(&self, mut more: Value) -> Arc<dyn Http> {
        more.as_object_mut().unwrap().entry("url").or_insert(self.origin.as_str().into());
        self.gateway.open(&grants([more])).unwrap()
    }

    pub async fn get(&self, http: &Arc<dyn Http>, path: &str) -> Outcome<HttpResponse> {
        http.send(request("GET", &format!("{}{path}", self.origin), &[]), &As(Access::Read)).await
    }

    pub fn seen(&self) -> Vec<ReceivedRequest> {
        self.seen.lock().clone()
    }

    pub fn seen_at(&self, path: &str) -> Vec<ReceivedRequest> {
        self.seen().into_iter().filter(|seen| seen.uri.path() == path).collect()
    }
}

pub fn grants(all: impl IntoIterator<Item = Value>) -> Vec<Grant> {
    serde_json::from_value(Value::from_iter(all)).unwrap()
}

pub fn request(method: &str, url: &str, headers: &[(&str, &str)]) -> HttpRequest {
    let headers = headers.iter().map(|(name, value)| ((*name).into(), (*value).into())).collect();
    HttpRequest { method: method.into(), url: url.into(), headers, body: Vec::new() }
}
