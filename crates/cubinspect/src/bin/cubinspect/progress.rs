//! A progress bar on stderr, for work that takes long enough to need one.

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use cubinspect::{Progress, Scanner};
use indicatif::{ProgressBar, ProgressStyle};

use crate::messages::Exit;

const CLEANUP_TIME: Duration = Duration::from_secs(3);
const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

/// Asks a question. On a terminal, it draws a bar meanwhile.
pub(crate) fn ask<T>(scanner: Scanner, question: impl FnOnce(Scanner) -> T) -> T {
    watch(&Progress::default(), scanner, question)
}

/// The same for a question that starts processes. Ctrl-C and SIGTERM cancel it, so that it can end
/// them and remove its files.
pub(crate) fn ask_interruptibly<T>(
    scanner: Scanner,
    question: impl FnOnce(Scanner) -> T,
) -> Result<T, ctrlc::Error> {
    let progress = Progress::default();
    let handle = progress.clone();
    ctrlc::set_handler(move || {
        handle.cancel();
        // A read from a pipe or a terminal does not notice.
        std::thread::sleep(CLEANUP_TIME);
        std::process::exit(Exit::Incomplete as i32);
    })?;
    Ok(watch(&progress, scanner, question))
}

fn watch<T>(progress: &Progress, scanner: Scanner, question: impl FnOnce(Scanner) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return question(scanner.progress(progress));
    }
    std::thread::scope(|scope| {
        // Dropping the sender ends the drawing.
        let (_working, finished) = mpsc::channel();
        scope.spawn(move || draw(progress, &finished));
        question(scanner.progress(progress))
    })
}

fn draw(progress: &Progress, finished: &Receiver<()>) {
    let is_working_after = |wait| finished.recv_timeout(wait) == Err(RecvTimeoutError::Timeout);
    if !is_working_after(DELAY) {
        return;
    }
    let bar = ProgressBar::new(0);
    while is_working_after(TICK) {
        let (template, (done, total)) = match progress.compilations() {
            (_, 0) => ("{spinner} reading {bytes} {wide_bar} {elapsed}", progress.bytes()),
            counts => ("compiling {pos}/{len} {wide_bar} {elapsed}", counts),
        };
        bar.set_style(ProgressStyle::with_template(template).expect("a valid template"));
        bar.set_length(total.max(1));
        bar.set_position(done);
        bar.tick();
    }
    bar.finish_and_clear();
}
