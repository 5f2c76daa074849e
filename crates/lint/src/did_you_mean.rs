/// `; did you mean `x`?`, if one of `known` is near enough to `wrong`.
pub(crate) fn suggestion<'a>(wrong: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_ascii_lowercase().replace('_', "-");
    let likeness = |name: &str| {
        let name = &name.to_ascii_lowercase().replace('_', "-");
        strsim::normalized_damerau_levenshtein(&wrong, name)
            + f64::from(name.contains(&wrong)) / 2.0
    };
    let nearest = known.into_iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
    nearest
        .filter(|name| likeness(name) > 0.4)
        .map_or_else(String::new, |name| format!("; did you mean `{name}`?"))
}
