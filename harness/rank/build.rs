//! Compiles the C shim for one MPI, and notices changes to the source that the library carries.

fn main() {
    println!("cargo::rerun-if-changed=src");
    #[cfg(feature = "worker")]
    {
        println!("cargo::rerun-if-env-changed=MPICC");
        let wrapper = std::env::var_os("MPICC").unwrap_or("mpicc".into());
        cc::Build::new().compiler(wrapper).file("src/worker/shim.c").compile("shim");
        // Exported, the shim's definition comes before UCX's own.
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic");
    }
}
