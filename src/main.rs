use std::process::ExitCode;

// Rendering makes millions of small allocations from several threads.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    stackbridge::run()
}
