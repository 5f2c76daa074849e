//! Whether the compiler's command lines, where a build tool echoes them, ask for a debug build.

/// The kinds of command that a log has had. Parallel jobs mix their output, so a command tells
/// nothing of the kernels next to it: only a log whose commands all agree does.
#[derive(Default)]
pub(crate) struct Commands {
    has_debug: bool,
    has_optimized: bool,
}

impl Commands {
    pub(crate) fn note(&mut self, line: &[u8]) {
        if memchr::memmem::find(line, b"nvcc").is_none() {
            return;
        }
        let words = line.split(|byte| byte.is_ascii_whitespace() || b"\"=".contains(byte));
        let is_nvcc = |word: &[u8]| word.ends_with(b"nvcc") || word.ends_with(b"nvcc.exe");
        let options: Vec<_> = words.skip_while(|word| !is_nvcc(word)).collect();
        let has = |names: [&[u8]; 2]| options.iter().any(|option| names.contains(option));
        if options.iter().any(|word| word.ends_with(b".cu")) {
            let is_debug = has([b"-G", b"--device-debug"]) && !has([b"-dopt", b"--dopt"]);
            self.has_debug |= is_debug;
            self.has_optimized |= !is_debug;
        }
    }

    pub(crate) fn is_debug(&self) -> Option<bool> {
        (self.has_debug != self.has_optimized).then_some(self.has_debug)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_debug(lines: &[&str]) -> Option<bool> {
        let mut commands = Commands::default();
        lines.iter().for_each(|line| commands.note(line.as_bytes()));
        commands.is_debug()
    }

    #[test]
    fn only_commands_that_agree_tell() {
        let debug = r#"1>"C:\CUDA\bin\nvcc.exe" -G -o k.obj "C:\p\k.cu""#;
        let release = "[2/9] /usr/local/cuda/bin/nvcc -g -lineinfo -c k.cu";
        assert_eq!(is_debug(&["cmake -G Ninja -DC=nvcc .", debug, "nvcc k.o"]), Some(true));
        assert_eq!(is_debug(&[release, "nvcc -G -dopt=on k.cu"]), Some(false));
        assert_eq!([is_debug(&[debug, release]), is_debug(&[])], [None, None]);
    }
}
