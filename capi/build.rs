//! Names the shared library as the Makefile installs it.

fn main() {
    let major_version = env!("CARGO_PKG_VERSION_MAJOR");
    let argument = match std::env::var("CARGO_CFG_TARGET_OS").as_deref() {
        // `nodelete`: the worker threads keep running the library's code after `dlclose`.
        Ok("linux") => format!("-Wl,-soname,libshapedb.so.{major_version},-z,nodelete"),
        Ok("macos") => format!("-Wl,-install_name,@rpath/libshapedb.{major_version}.dylib"),
        _ => return,
    };
    println!("cargo::rustc-link-arg-cdylib={argument}");
    println!("cargo::rerun-if-changed=build.rs");
}
