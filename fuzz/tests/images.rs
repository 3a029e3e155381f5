//! The images for OSS-Fuzz and ClusterFuzzLite.

#[test]
fn each_image_installs_the_rust_that_the_workspace_needs() {
    let pin = format!("ENV RUSTUP_TOOLCHAIN={}.", env!("CARGO_PKG_RUST_VERSION"));
    for dockerfile in
        [include_str!("../oss-fuzz/Dockerfile"), include_str!("../../.clusterfuzzlite/Dockerfile")]
    {
        assert!(dockerfile.contains(&pin), "{dockerfile}");
    }
}
