//! Cluster Autoscaler's externalgrpc service, answered from the fleet's memory.

mod encoded;
mod memo;
mod options;
mod pricing;
mod server;
mod service;
mod template;
mod tls;

pub use server::{Server, ServerError};
pub use tls::TlsError;

/// The generated messages and client.
pub mod proto {
    tonic::include_proto!("clusterautoscaler.cloudprovider.v1.externalgrpc");

    pub mod kubernetes {
        tonic::include_proto!("kubernetes");
    }
}

mod generated_server {
    include!(concat!(env!("OUT_DIR"), "/server/clusterautoscaler.cloudprovider.v1.externalgrpc.rs"));
}
