//! The lines with which compilers and build tools say that they failed.

use std::sync::LazyLock;

use regex::bytes::{Regex, RegexSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Failure {
    /// What went wrong.
    Cause,
    /// The linked file is past what 32-bit offsets reach.
    TooLarge,
    /// That something did, which an earlier line may have explained.
    Consequence,
}

/// GNU ld, gold, lld, mold and Microsoft's linker. Arm's branch relocations overflow much earlier.
const TOO_LARGE: &str = r"relocation truncated to fit: R_(?:X86_64_|AARCH64_PREL32)|relocation R_(?:X86_64_\w+|AARCH64_PREL32) (?:against .* )?out of range|failed to convert GOTPCREL relocation|PC-relative offset overflow in|error: relocation overflow|\bLNK1248\b";

const CAUSES: &[&str] = &[
    // nvcc and the tools that it starts.
    r"\b(?:nvcc|fatbinary|cicc|cudafe\+\+|nvrtc|tileiras)(?:\.exe)?(?: :)? (?:fatal|error) *:",
    r"\bnvrtc: error:|\bLLVM ERROR:|\bCommand-line error\b|\bInternal Compiler Error\b",
    r"\b(?:nvcc|cicc|ptxas|nvlink|fatbinary|cudafe\+\+): (?:command )?not found",
    // A front end's error at a line: `k.cu(3): error #20: …` or `k.cu:3:7: fatal error: …`.
    r"\.(?:cu|cuh|[ch](?:pp|xx|c|h|\+\+)?|in[cl]|[it]pp|tcc|ptx)(?:\([0-9, ]+\) ?|:[0-9]+(?::[0-9]+)?): (?:fatal |catastrophic |internal |internal compiler )?[Ee]rror(?: ?:| #[0-9]| C[0-9])",
    r"\bcc1(?:plus)?: (?:fatal error|error:|internal compiler error|out of memory)",
    // A shell's word on a program that a signal ended.
    r"^\s*(?:Killed|(?:Segmentation fault|Aborted|Bus error|Illegal instruction)(?: \(core dumped\))?)\s*$",
    r"\b[0-9]+ (?:Killed|Segmentation fault|Aborted)\b.*\b(?:nvcc|ptxas|cicc|nvlink|clang)\b",
];

const CONSEQUENCES: &[&str] = &[
    r"\b[1-9][0-9]* (?:catastrophic )?errors? (?:detected in|generated\b)",
    r"^compilation terminated\.",
    r"(?:\bclang(?:\+\+|-cl)?|\bg\+\+|\bc\+\+|\bgcc|\bcc|\bcollect2|\bld\.lld|\bsccache)(?:-[0-9]+)?(?:\.exe)?: (?:fatal error|error|internal compiler error):",
    r"(?:make(?:\.exe)?(?:\[[0-9]+\])?|\bscons): \*\*\* ",
    r"\bninja: (?:build stopped|error:|fatal:)",
    r"\bFAILED: (?:\[code=[0-9]+\] )?\S+\.(?:o|obj|a|lib|so|dll|cubin|fatbin|ptx)\b",
    // MSBuild, Visual Studio, NMAKE and Microsoft's linker.
    r"\berror (?:MSB|LNK|U|D|C)[0-9]{4} ?:|\bBuild FAILED\b|\b[1-9][0-9]* Error\(s\)",
    r"== (?:Build|Rebuild All): [0-9]+ succeeded, [1-9][0-9]* failed",
    // CMake, Bazel, setuptools, pip, cargo and BuildKit.
    r"\bConfiguring incomplete, errors occurred|\bBuild did NOT complete successfully",
    r"\berror: (?:command '.+' failed|subprocess-exited-with-error|could not compile|failed to run custom build command)",
    r"\bERROR: .*did not complete successfully",
];

/// Failures that a sound build holds: make's ignored errors, a missing `clean` target, the probes
/// of configuration, and a warning or a line of source that quotes an error.
const HARMLESS: &str = r"\(ignored\)|No rule to make target .(?:dist)?clean\b|conftest\.|cmTC_|CMakeTmp|CMakeScratch|meson-private|[0-9)]: (?:warning|note|remark)\b|^\s*[0-9]+ \| ";

#[inline]
pub(crate) fn of(line: &[u8]) -> Option<Failure> {
    // Every form holds one of these, and few other lines do.
    static WORDS: LazyLock<Regex> = LazyLock::new(|| {
        compile(
            r"rror|ERROR|FAILED|fatal|\*\*\* |failed|stopped|NOT c|not found|terminated|of memory|Killed|n fault|Aborted|Illegal|relocation |offset overflow",
        )
    });
    if WORDS.is_match(line) { classify(line) } else { None }
}

fn classify(line: &[u8]) -> Option<Failure> {
    static FORMS: LazyLock<RegexSet> = LazyLock::new(|| {
        let forms = CAUSES.iter().chain(CONSEQUENCES).map(|form| format!("(?-u){form}"));
        RegexSet::new(forms).expect("valid patterns")
    });
    static EXCUSES: LazyLock<Regex> = LazyLock::new(|| compile(HARMLESS));
    static OVERFLOW: LazyLock<Regex> = LazyLock::new(|| compile(TOO_LARGE));
    if OVERFLOW.is_match(line) {
        return Some(Failure::TooLarge);
    }
    let first = FORMS.matches(line).into_iter().next()?;
    let failure = if first < CAUSES.len() { Failure::Cause } else { Failure::Consequence };
    (!EXCUSES.is_match(line)).then_some(failure)
}

fn compile(pattern: &str) -> Regex {
    Regex::new(&format!("(?-u){pattern}")).expect("a valid pattern")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[track_caller]
    fn all_are(expected: Option<Failure>, lines: &str) {
        for line in lines.lines().map(str::trim) {
            assert_eq!(of(line.as_bytes()), expected, "{line}");
        }
    }

    #[test]
    fn compilers_give_the_cause() {
        all_are(
            Some(Failure::Cause),
            r#"nvcc fatal   : Unsupported gpu architecture 'compute_70'
            nvcc error   : 'cicc' died due to signal 9 (Kill signal)
            3>CUDACOMPILE : nvcc error : 'cudafe++' died with status 0xC0000005 (ACCESS_VIOLATION)
            fatbinary fatal   : Could not open input file 'k.cubin'
            sh: 1: cicc: not found
            bad.cu(1): error: identifier "x" is undefined
            #12 4.1 /src/k.cuh(40): error #20013-D: calling a constexpr __host__ function
            k.cu(2): catastrophic error: cannot open source file "x.h"
            k.cu:3:7: error: use of undeclared identifier 'x'
            warning: kernels@1.0.0: k.cu:1:10: fatal error: x.h: No such file or directory
            C:\src\host.cpp(12,5): error C2065: 'x': undeclared identifier
            cc1plus: out of memory allocating 65536 bytes
            LLVM ERROR: out of memory
            ./build.sh: line 4:  7131 Killed                  nvcc -c k.cu
            Segmentation fault (core dumped)
            Killed"#,
        );
    }

    #[test]
    fn each_linker_words_an_overflow_in_its_own_way() {
        all_are(
            Some(Failure::TooLarge),
            "crtstuff.c:(.text+0xa): relocation truncated to fit: R_X86_64_PC32 against `.bss'
            ld.lld: error: k.o:(.text+0x7): relocation R_X86_64_PC32 out of range: 2147487000 is not in [-2147483648, 2147483647]
            /usr/bin/ld: failed to convert GOTPCREL relocation; relink with --no-relax
            libk.so: PC-relative offset overflow in PLT entry for `free'
            k.o(.text+0x1a): error: relocation overflow: reference to local symbol 4 in k.o
            LINK : fatal error LNK1248: image size (9A3B1000) exceeds maximum allowable size (80000000)",
        );
    }

    #[test]
    fn build_tools_give_the_consequence() {
        all_are(
            Some(Failure::Consequence),
            r#"1 error detected in the compilation of "bad.cu".
            2 errors generated when compiling for sm_80.
            clang++-18: error: ptxas command failed with exit code 255 (use -v to see invocation)
            collect2: error: ld returned 1 exit status
            gmake[2]: *** [CMakeFiles/k.dir/build.make:77: k.cu.o] Error 255
            make: *** No rule to make target 'k.cu', needed by 'k.o'.  Stop.
            FAILED: [code=1] CMakeFiles/k.dir/k.cu.o
            ninja: build stopped: subcommand failed.
            CUDA 12.4.targets(799,9): error MSB3721: The command "nvcc.exe" exited with code 1.
            NMAKE : fatal error U1077: 'nvcc.exe' : return code '0x2'
            Build FAILED.
            ========== Build: 2 succeeded, 1 failed, 0 up-to-date, 0 skipped ==========
            FAILED: Build did NOT complete successfully
            error: command '/usr/local/cuda/bin/nvcc' failed with exit code 255"#,
        );
    }

    #[test]
    fn a_sound_build_may_speak_of_errors() {
        all_are(
            None,
            r#"nvcc -Werror all-warnings -Xcompiler -Wno-error=unused -c error.cu -o error.o
            [ 10%] Building CUDA object src/fatal_error.cu.o
            k.cu(3): warning #177-D: variable "error" was declared but never referenced
            k.cu:9:2: warning: #warning "see a.cu:1: error: x" [-Wcpp]
            12 |   puts("k.cu:12: error: no device");
            printf("CUDA error: %s\n", cudaGetErrorString(error));
            nvcc warning : incompatible redefinition for option 'std'
            -- Performing Test HAS_WERROR - Failed
            conftest.c:9:10: fatal error: ac_nonexistent.h: No such file or directory
            make: [Makefile:9: clean] Error 1 (ignored)
            make: *** No rule to make target 'clean'.  Stop.
            fatal: not a git repository (or any of the parent directories): .git
            0 Error(s)
            ========== Build: 3 succeeded, 0 failed, 0 up-to-date, 0 skipped ==========
            max error: 1e-7; 0 errors detected in 100 runs"#,
        );
    }
}
