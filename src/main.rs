use std::process::ExitCode;

// Parsing manifests is mostly allocation.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    bctl::cli::main()
}
