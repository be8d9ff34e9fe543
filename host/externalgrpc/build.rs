//! Generates the messages, a client and a server from `proto/`. protox does the parsing, so no `protoc` is needed.

use std::path::PathBuf;

const PACKAGE: &str = ".clusterautoscaler.cloudprovider.v1.externalgrpc";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(["externalgrpc.proto", "kubernetes.proto"], ["proto"])?;
    tonic_prost_build::configure().btree_map(".").build_server(false).compile_fds(files.clone())?;

    // The server sends the large replies as bytes that it has encoded before.
    let server_dir = PathBuf::from(std::env::var("OUT_DIR")?).join("server");
    std::fs::create_dir_all(&server_dir)?;
    let mut server = tonic_prost_build::configure().build_client(false).extern_path(PACKAGE, "crate::proto");
    for reply in ["NodeGroupsResponse", "NodesResponse", "TemplateResponse"] {
        server = server.extern_path(format!("{PACKAGE}.{reply}"), "crate::encoded::Encoded");
    }
    Ok(server.out_dir(server_dir).compile_fds(files)?)
}
