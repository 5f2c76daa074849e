//! A GPU's name in parts, so that nvidia-smi's spelling and people's find each other.

/// Words that tell no GPU from another.
const FILLERS: [&str; 8] =
    ["nvidia", "geforce", "tesla", "generation", "gpu", "edition", "developer", "kit"];

/// Words that people leave out before a model's number, and after it.
const SERIES: [&str; 7] = ["quadro", "rtx", "gtx", "gt", "jetson", "dgx", "grid"];
const FAMILIES: [&str; 3] = ["pascal", "ada", "blackwell"];

#[derive(Debug)]
pub(crate) struct ProductName {
    /// All its words, run together.
    whole: String,
    model: Vec<String>,
    /// Its memory and form: `80gb`, `sxm`, `pcie`, `hbm`.
    trims: Vec<String>,
    is_whole_part: bool,
}

impl ProductName {
    pub(crate) fn new(name: &str) -> ProductName {
        let mut lower = name.to_ascii_lowercase().replace(" gb ", "gb ");
        if let Some(start) = lower.strip_suffix(" gb") {
            lower = format!("{start}gb");
        }
        let mut words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).collect();
        words.retain(|word| !word.is_empty() && !FILLERS.contains(word));
        // A MIG slice, a virtual GPU such as `A10-24Q`, or a laptop's part `with Max-Q Design`.
        let is_variant = |word: &&str| matches!(*word, "mig" | "with") || is_virtual_profile(word);
        let variant = words.iter().skip(1).position(is_variant);
        if let Some(at) = variant {
            words.truncate(at + 1);
            words.retain(|&word| word != "grid");
        }
        let mut name = ProductName {
            whole: words.concat(),
            model: Vec::new(),
            trims: Vec::new(),
            is_whole_part: variant.is_none(),
        };
        for word in words {
            match trim(word) {
                Some(trim) => name.trims.push(trim.to_owned()),
                None => name.model.push(word.to_owned()),
            }
        }
        name
    }

    /// False for a share or a variant of the part that it names, whose SMs may be others.
    pub(crate) fn is_whole_part(&self) -> bool {
        self.is_whole_part
    }

    pub(crate) fn trims(&self) -> &[String] {
        &self.trims
    }

    pub(crate) fn has_trim(&self, trim: &String) -> bool {
        self.trims.contains(trim)
    }

    pub(crate) fn is_same(&self, other: &ProductName) -> bool {
        self.whole == other.whole
    }

    pub(crate) fn has_model_of(&self, other: &ProductName) -> bool {
        self.model.concat() == other.model.concat()
    }

    /// True if `short` is this model without its series, its family or both.
    pub(crate) fn is_abbreviated_by(&self, short: &ProductName) -> bool {
        let short = short.model.concat();
        let series = self.model.iter().take_while(|word| SERIES.contains(&word.as_str())).count();
        (0..=series).any(|skipped| {
            let rest = &self.model[skipped..];
            let without_family = rest.iter().filter(|word| !FAMILIES.contains(&word.as_str()));
            rest.concat() == short || without_family.cloned().collect::<String>() == short
        })
    }

    pub(crate) fn similarity(&self, other: &ProductName) -> f64 {
        strsim::jaro_winkler(&self.whole, &other.whole)
    }
}

fn trim(word: &str) -> Option<&str> {
    let is_size = word.strip_suffix("gb").is_some_and(|size| size.parse::<u16>().is_ok());
    let form = ["sxm", "pcie", "hbm"].into_iter().find(|form| word.starts_with(form));
    form.or(is_size.then_some(word))
}

/// The gigabytes of a virtual GPU, and the letter of its licence.
fn is_virtual_profile(word: &str) -> bool {
    word.len() <= 3
        && word.strip_suffix(['a', 'b', 'c', 'q']).is_some_and(|size| size.parse::<u8>().is_ok())
}
