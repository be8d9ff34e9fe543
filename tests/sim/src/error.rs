use std::io;
use std::net::SocketAddr;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} was not found; run this through ./dev, which puts it on PATH")]
    MissingProgram(String),
    #[error("{program} {problem}. The end of its log:\n{log}")]
    Startup { program: String, problem: String, log: String },
    #[error("{0} is not a loopback address; simulators listen only on addresses such as 127.0.0.1:0")]
    NotLoopback(SocketAddr),
    /// A control call named something that does not exist, or asked for the impossible.
    #[error("{0}")]
    Invalid(String),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("cannot ask the host's gRPC service at 127.0.0.1:{port} for the members of {id}: {cause}")]
    Members { id: String, port: u16, cause: String },
    #[error("cannot set up a gRPC client: {0}")]
    Grpc(#[from] tonic::transport::Error),
    #[error("cannot make a certificate: {0}")]
    Certificate(#[from] rcgen::Error),
    #[error(transparent)]
    Kubeconfig(#[from] kube::config::KubeconfigError),
    #[error(transparent)]
    Kubernetes(#[from] kube::Error),
}

impl Error {
    pub(crate) fn io(action: impl Into<String>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { action: action.into(), cause }
    }
}
