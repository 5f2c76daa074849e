//! A progress bar on stderr, for work that takes long enough to need one.

use std::io::IsTerminal;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::time::Duration;

use cubinspect::{Progress, Scanner};
use indicatif::{ProgressBar, ProgressStyle};

const DELAY: Duration = Duration::from_millis(300);
const TICK: Duration = Duration::from_millis(100);

/// Asks a question. On a terminal, it draws a bar meanwhile.
pub(crate) fn ask<T>(scanner: Scanner, question: impl FnOnce(Scanner) -> T) -> T {
    if !std::io::stderr().is_terminal() {
        return question(scanner);
    }
    let progress = &Progress::default();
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
