/// It takes memory in huge pages. glibc's grows a page at a time, with a system call for each.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> std::process::ExitCode {
    cubinspect::command()
}
