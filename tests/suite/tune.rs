//! `tune` with a script for ptxas. The real one runs in `tests/integrations`.

use crate::harness::{Folder, Outcome, run};

const BEFORE: &str = "@advice/before.fatbin";

#[test]
fn it_says_what_it_lacks() {
    run("tune @bin/zoo.cu13.sm_90.cubin -k plain").exits(2).stderr_has("no PTX").stderr_has("-ptx");
    run(&format!("tune {BEFORE}")).exits(2).stderr_has("needs --kernel");
    run(&format!("tune {BEFORE} -k attn --arch sm_80")).exits(2).stderr_has("compiles for sm_80");
    run("tune @advice/specialised.fatbin --ptxas nowhere/ptxas").exits(2).stderr_has("cannot run");
    let folder = Folder::new();
    let mut bare = folder.command(&format!("tune {BEFORE} -k attn"));
    bare.env("PATH", "").env_remove("CUDA_HOME").env_remove("CUDA_PATH");
    Outcome::of(&mut bare).exits(2).stderr_has("there is no ptxas");
}

#[cfg(unix)]
mod scripted {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;
    use std::time::Duration;

    use super::*;
    use crate::harness::{fixture, fixture_path};

    /// Its child outlives it, unless the whole process group is killed.
    const STUCK: &str = "sleep 60 & echo $! > \"$CUDA_HOME/pid.new\"; mv \"$CUDA_HOME/pid.new\" \"$CUDA_HOME/pid\"; wait";

    fn tune(folder: &Folder, script: &str, line: &str) -> Command {
        let version = "[ \"$1\" = --version ] && echo 'tools, release 11.8, V11.8.89' && exit";
        folder
            .write("cuda/bin/ptxas", format!("#!/bin/sh\n{version}\n{script}\n"))
            .write("tmp/kept", "");
        let executable = std::fs::Permissions::from_mode(0o755);
        std::fs::set_permissions(folder.path("cuda/bin/ptxas"), executable).unwrap();
        let mut tune = folder.command(&format!("tune {line}"));
        tune.env("CUDA_HOME", folder.path("cuda")).env("TMPDIR", folder.path("tmp"));
        tune
    }

    fn assert_nothing_is_left(folder: &Folder) {
        assert_eq!(std::fs::read_dir(folder.path("tmp")).unwrap().count(), 1);
        let Ok(pid) = std::fs::read_to_string(folder.path("cuda/pid")) else { return };
        let is_asleep = || {
            let state = std::fs::read_to_string(format!("/proc/{}/stat", pid.trim()));
            state.is_ok_and(|state| state.contains("(sleep) S"))
        };
        assert!(!is_asleep());
    }

    #[test]
    fn a_ptxas_that_is_old_dead_or_stuck_is_exit_2_and_leaves_nothing() {
        let old =
            "echo \"ptxas kernel.ptx, line 9; fatal   : Unsupported .version 9.5\" >&2; exit 255";
        let cubin = fixture_path("bin/zoo.cu13.sm_90.cubin");
        let dies_under_caps = format!(
            "grep -q minnctapersm kernel.ptx && kill -9 $$; cp '{}' kernel.cubin",
            cubin.display()
        );
        for (script, cause) in [
            (old, "ptxas 11.8 is too old"),
            (&dies_under_caps, "ptxas died"),
            (STUCK, "more than 1 s"),
        ] {
            let folder = Folder::new();
            let line = "@bin/zoo.cu13.ptx -k plain --block-size 128 --timeout 1";
            Outcome::of(&mut tune(&folder, script, line)).exits(2).stderr_has(cause);
            assert_nothing_is_left(&folder);
        }
    }

    #[test]
    fn a_signal_leaves_no_process_and_no_folder() {
        for signal in ["-INT", "-TERM"] {
            let folder = Folder::new();
            let mut child = tune(&folder, STUCK, &format!("{BEFORE} -k attn")).spawn().unwrap();
            while !folder.path("cuda/pid").exists() {
                assert!(child.try_wait().unwrap().is_none());
                std::thread::sleep(Duration::from_millis(10));
            }
            let kill = format!("kill {signal} {}", child.id());
            assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
            assert_eq!(child.wait().unwrap().code(), Some(2));
            assert_nothing_is_left(&folder);
        }
    }

    #[test]
    fn triton_gets_its_own_options_and_no_cap_that_it_lacks() {
        let tuned = |metadata: &str| {
            let folder = Folder::new();
            folder
                .write("k.ptx", fixture("bin/zoo.cu13.ptx"))
                .write("k.cubin", fixture("bin/zoo.cu13.sm_90.cubin"));
            folder.write("k.json", format!(r#"{{"num_warps": 4, "shared": 0, {metadata}}}"#));
            let script =
                "echo \"$@\" > \"$CUDA_HOME/options\"; cp \"$CUDA_HOME/../k.cubin\" kernel.cubin";
            let outcome = Outcome::of(&mut tune(&folder, script, "k.ptx -k plain")).exits(0);
            (outcome, folder.read("cuda/options"))
        };
        let (new, options) = tuned(r#""maxnreg": null, "triton_version": "3.7.0""#);
        new.stdout_has("maxnreg=255");
        assert!(options.contains("--regAllocOptLevel=2"), "{options}");
        let (old, options) = tuned(r#""enable_fp_fusion": false"#);
        old.stdout_has("no maxnreg").neither_stream_has("maxnreg=");
        assert!(options.contains("--fmad=false") && !options.contains("regAlloc"), "{options}");
    }
}
