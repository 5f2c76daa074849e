//! One form for a kernel's name, whichever tool spelled it.
//!
//! | Tool | Name |
//! |---|---|
//! | c++filt, PyTorch, JAX | `void (anonymous namespace)::f<2u, true, g()::{lambda(int)#1}>(float const*)` |
//! | cu++filt, Nsight Systems | `void <unnamed>::f<(unsigned int)2, (bool)1, g()::[lambda(int) (instance 1)]>(const T1 *)` |
//! | Nsight Compute | `void unnamed>::f<2, 1, g()::[lambda(int) (instance 1)]>(const T1 *)` |
//! | The key | `f<2,1,g::{lambda#1}>` |

mod compare;
mod normalize;

/// A kernel's name, reduced to what every tool agrees on.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct CanonicalName(normalize::Parts);

impl CanonicalName {
    /// Reads a name as a demangler or a profiler prints it. What is not C++ stays as it is.
    pub(crate) fn parse(name: &str) -> CanonicalName {
        CanonicalName(normalize::parts(name.trim()))
    }

    pub(crate) fn with_parameters(mut self, list: &str) -> CanonicalName {
        self.0.parameters = normalize::parts(&format!("f{list}")).parameters;
        self
    }

    /// The same in every spelling of one kernel. Overloads share it, and so do the lambdas that
    /// only their parameters tell apart.
    pub fn key(&self) -> &str {
        &self.0.key
    }

    /// Equal for a name and all that [abbreviate](CanonicalName::abbreviates) it.
    pub fn key_without_namespaces(&self) -> String {
        compare::without_namespaces(self.key())
    }

    /// The function's own name, without namespaces or template arguments.
    pub fn function(&self) -> &str {
        let arguments = self.0.arguments.as_ref().map(|list| format!("<{}>", list.join(",")));
        let name = arguments.and_then(|list| self.key().strip_suffix(&list)).unwrap_or(self.key());
        name.rsplit("::").next().unwrap_or(name)
    }

    /// Empty unless it is an instance of a template.
    pub fn template_arguments(&self) -> &[String] {
        self.0.arguments.as_deref().unwrap_or_default()
    }

    pub fn has_parameters(&self) -> bool {
        self.0.parameters.is_some()
    }

    /// True if the keys are equal once `full` loses some namespaces, as Nsight Compute drops them.
    pub fn abbreviates(&self, full: &CanonicalName) -> bool {
        compare::abbreviates(&self.0.key, &full.0.key)
    }

    /// Keeps those of `candidates`, which share this name's key, that its parameters allow.
    pub fn narrow<T>(&self, candidates: &mut Vec<T>, canonical: impl Fn(&T) -> &CanonicalName) {
        let is_template = self.0.key.contains('<');
        for list in 0..=self.0.inner_parameters.len() {
            let agrees = |other: &T| self.list_agrees(list, canonical(other));
            // Where no instance of a template agrees, the fault may be a demangler's.
            if !is_template || candidates.iter().any(agrees) {
                candidates.retain(agrees);
            }
        }
    }

    /// The kernel's own parameters are the list after the inner ones.
    fn list_agrees(&self, list: usize, full: &CanonicalName) -> bool {
        if let Some(own) = self.0.inner_parameters.get(list) {
            let other = full.0.inner_parameters.get(list);
            return other.is_none_or(|other| compare::lists_agree(own, other, &[]));
        }
        let (Some(own), Some(other)) = (&self.0.parameters, &full.0.parameters) else {
            return true;
        };
        compare::lists_agree(own, other, self.template_arguments())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Name;

    fn parsed(name: &str) -> CanonicalName {
        Name::new(name).canonical_with_parameters().clone()
    }

    /// Each row is a key, and a symbol as c++filt, cu++filt and the profilers print it.
    const SPELLINGS: &[(&str, &[&str])] = &[
        (
            "solver::smooth<float,2,0>",
            &[
                "_ZN6solver6smoothIfLi2ELNS_4EdgeE0EEEvPT_PKS2_i",
                "void solver::smooth<float, 2, (solver::Edge)0>(float*, float const*, int)",
                "void solver::smooth<float, (int)2, (solver::Edge)0>(T1 *, const T1 *, int)",
                "void solver::smooth<float, 2, 0>(T1 *, const T1 *, int)",
                "solver::smooth<float, 2, (solver::Edge)0>",
            ],
        ),
        (
            "tile",
            &[
                "_ZN41_GLOBAL__N__3a4fe5fd_9_solver_cu_bbf450bf4tileEPf",
                "(anonymous namespace)::tile(float*)",
                "<unnamed>::tile(float *)",
                "unnamed>::tile(float *)",
            ],
        ),
        (
            "solver::each<main::{lambda#2}>",
            &[
                "_ZN6solver4eachIZ4mainEUlmE0_EEvT_m",
                "void solver::each<main::[lambda(unsigned long) (instance 2)]>(T1, unsigned long)",
                "solver::each<main::'lambda0'(unsigned long)>",
            ],
        ),
        (
            "n::each<n::retp<float>::{lambda#1}>",
            &[
                "_ZN1n4eachIZNS_4retpIfEEPKT_S2_EUliE_EEvS2_",
                "void n::each<const T1 * n::retp<float>(T1)::[lambda(int) (instance 1)]>(T1)",
            ],
        ),
        (
            "n::each<n::Op::operator()::{lambda#1}>",
            &[
                "_ZN1n4eachIZNKS_2OpclEiEUliE_EEvT_",
                "void n::each<n::Op::operator ()(int) const::[lambda(int) (instance 1)]>(T1)",
            ],
        ),
        (
            "n::each<n::Op::operator>>::{lambda#1}>",
            &[
                "_ZN1n4eachIZNS_2OprsEiEUliE_EEvT_",
                "void n::each<n::Op::operator >>(int)::[lambda(int) (instance 1)]>(T1)",
            ],
        ),
        (
            "n::lit<97,200,-3,5,120,1>",
            &[
                "_ZN1n3litILc97ELh200ELsn3ELx5ELNS_1EE120ELb1EEEvPi",
                "void n::lit<(char)97, (unsigned char)200, (short)-3, 5ll, (n::E)120, true>(int*)",
            ],
        ),
        (
            "n::ty<n::S const volatile*>",
            &["_ZN1n2tyIPVKNS_1SEEEvPT_", "void n::ty<const volatile n::S *>(T1 *)"],
        ),
        ("n::ty<void(*)(int)>", &["_ZN1n2tyIPFviEEEvPT_", "void n::ty<void (*)(int)>(T1 *)"]),
        ("n::ty<nullptr>", &["_ZN1n2tyIDnEEvPT_", "n::ty<decltype(nullptr)>"]),
        ("n::au<&n::g>", &["_ZN1n2auIXadL_ZNS_1gEiEEEEvv", "n::au<&n::g>", "n::au<&(n::g(int))>"]),
        ("n::au<1.5>", &["_ZN1n2auILf3fc00000EEEvv", "void n::au<(float)1.5>()"]),
        ("run<int>", &["void run<int>(long)", "void run<int, >(long, T2...)"]),
        ("cub::scan", &["_ZN3cub17CUB_200200_800_NS4scanEv", "cub::CUB_200200_900_NS::scan()"]),
        ("apply<List<2>>", &["void unnamed>::apply<unnamed>::List<2>>(T1)", "apply<List<2> >"]),
        ("gemv<1>", &["std::enable_if<!((1)>(2)), void>::type gemv<true>(int)", "gemv<1>"]),
        ("fusion.1", &["fusion.1"]),
    ];

    #[test]
    fn every_spelling_has_one_key_and_agrees_with_the_symbol() {
        for (key, names) in SPELLINGS {
            for name in *names {
                assert_eq!(parsed(name).key(), *key, "{name}");
                let (own, symbol) = (parsed(name), parsed(names[0]));
                let mut lists = 0..=own.0.inner_parameters.len();
                assert!(lists.all(|list| own.list_agrees(list, &symbol)), "{name}");
            }
        }
    }

    fn chosen<'a>(name: &str, symbols: &[&'a str]) -> Vec<&'a str> {
        let mut candidates = symbols.iter().map(|&symbol| (symbol, parsed(symbol))).collect();
        parsed(name).narrow(&mut candidates, |(_, spelling)| spelling);
        candidates.into_iter().map(|(symbol, _)| symbol).collect()
    }

    #[test]
    fn parameters_tell_overloads_apart() {
        let plain = ["_Z5scalePff", "_Z5scalePdd"];
        assert_eq!(chosen("scale(double *, double)", &plain), ["_Z5scalePdd"]);
        assert_eq!(chosen("scale", &plain), plain);
        assert!(chosen("scale(int *)", &plain).is_empty());

        let templates = ["_Z1fIiEvT_", "_Z1fIiEvPT_", "_Z1fIiEvPKT_"];
        assert_eq!(chosen("void f<int>(T1)", &templates), ["_Z1fIiEvT_"]);
        assert_eq!(chosen("void f<int>(const T1 *)", &templates), ["_Z1fIiEvPKT_"]);

        let lambdas = ["_Z1fIZ4mainEUliE_EvT_", "_Z1fIZ4mainEUlfE_EvT_"];
        assert_eq!(chosen("f<main::[lambda(float) (instance 1)]>", &lambdas), [lambdas[1]]);
    }

    #[test]
    fn an_abbreviation_drops_namespaces_and_nothing_else() {
        let full = parsed("at::native::fill<4, at::native::Op<c10::Half>::Policy>");
        let fits = |name| parsed(name).abbreviates(&full);
        assert!(fits("at::fill<4, native::Op<Half>::Policy>"));
        assert!(!fits("cub::fill<4, Op<Half>::Policy>"));
        assert!(!fits("native::at::fill<4, Op<Half>::Policy>"));
        assert!(!fits("fill<4, Policy>"));
        assert!(!fits("ill<4, Op<Half>::Policy>"));
        assert_eq!(full.function(), "fill");
    }

    #[test]
    fn cut_and_deeply_nested_names_are_read() {
        for name in SPELLINGS.iter().flat_map(|(_, names)| *names) {
            for end in 0..name.len() {
                let cut = parsed(&name[..end]);
                assert!(cut.abbreviates(&cut), "{}", &name[..end]);
            }
        }
        for opener in ["a<", "(", "{lambda(", "é<"] {
            assert!(!parsed(&opener.repeat(20_000)).key().is_empty());
        }
    }
}
