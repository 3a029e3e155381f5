//! Compiles the C parts for one library, and notices changes to the source that the library carries.

fn main() {
    println!("cargo::rerun-if-changed=src");
    #[cfg(feature = "worker")]
    {
        println!("cargo::rerun-if-env-changed=MPICC");
        let wrapper = std::env::var_os("MPICC").unwrap_or("mpicc".into());
        // The driver adds `sibling.c` for a build that has no MPI. A lint has neither file.
        let runtime = if cfg!(feature = "mpi") { "constants" } else { "sibling" };
        let files = [runtime, "edges", "exits", "single_copy", "yield"]
            .map(|name| std::path::PathBuf::from(format!("src/worker/c/{name}.c")));
        let files = files.into_iter().filter(|file| file.exists());
        for object in cc::Build::new().compiler(&wrapper).files(files).compile_intermediates() {
            println!("cargo::rustc-link-arg={}", object.display());
        }
        // Without that flag, the compiler would make `calloc` call itself.
        let mut allocator = cc::Build::new();
        allocator.compiler(&wrapper).flag("-fno-builtin").file("src/worker/c/red_zones.c");
        for object in allocator.compile_intermediates() {
            println!("cargo::rustc-link-arg-bins={}", object.display());
        }
        // Exported, the definitions in these files come before the libraries' own.
        println!("cargo::rustc-link-arg-bins=-Wl,--export-dynamic");
        // Not exported, mpi-sys's unused wrappers are dropped, so an MPI without I/O links too.
        println!("cargo::rustc-link-arg-bins=-Wl,--exclude-libs,ALL");
        // Debian's liboshmem uses symbols of a library that only libmpi loads.
        println!("cargo::rustc-link-arg-bins=-Wl,--allow-shlib-undefined");
    }
}
