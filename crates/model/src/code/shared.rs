//! Most kernels of a library have the same few facts about their code, so they share one copy.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, LazyLock};

use crate::CodeFacts;

/// [`CodeFacts`] that are copied on write.
#[derive(Clone, Debug, Default)]
pub struct SharedCodeFacts(Option<Arc<CodeFacts>>);

impl From<CodeFacts> for SharedCodeFacts {
    fn from(facts: CodeFacts) -> SharedCodeFacts {
        SharedCodeFacts(Some(Arc::new(facts)))
    }
}

impl Deref for SharedCodeFacts {
    type Target = CodeFacts;

    fn deref(&self) -> &CodeFacts {
        static NONE: LazyLock<CodeFacts> = LazyLock::new(CodeFacts::default);
        self.0.as_deref().unwrap_or_else(|| &NONE)
    }
}

impl DerefMut for SharedCodeFacts {
    fn deref_mut(&mut self) -> &mut CodeFacts {
        Arc::make_mut(self.0.get_or_insert_default())
    }
}

impl PartialEq for SharedCodeFacts {
    fn eq(&self, other: &SharedCodeFacts) -> bool {
        **self == **other
    }
}
