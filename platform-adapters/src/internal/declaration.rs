//! What is wrong with the parameters that a user declares, in a fleet file or in a program's hello.

use agent_tk::Parameter;

/// Each parameter that no value could meet, and so would have the agent decline every task: its index, and why.
pub fn flaws_of_parameters<'a>(parameters: impl IntoIterator<Item = &'a Parameter>) -> Vec<(usize, String)> {
    let mut names = std::collections::BTreeSet::new();
    let mut flaws = Vec::new();
    for (index, Parameter { name, min, max, one_of, .. }) in parameters.into_iter().enumerate() {
        let cause = match [*min, *max] {
            _ if name.trim().is_empty() => "a parameter needs a `name`".into(),
            _ if !names.insert(name.to_lowercase()) => format!("the parameter `{name}` is declared twice"),
            bounds if bounds.iter().flatten().any(|bound| !bound.is_finite()) => {
                format!("the limits of `{name}` must be finite")
            }
            [Some(min), Some(max)] if min > max => format!("the `min` of `{name}` is above its `max`"),
            [Some(_), _] | [_, Some(_)] if !one_of.is_empty() => {
                format!("`{name}` is a number with `min` and `max`, or a word with `one_of`, not both")
            }
            _ => continue,
        };
        flaws.push((index, cause));
    }
    flaws
}

#[test]
fn a_parameter_that_nothing_meets_is_a_flaw() {
    let parameters = [
        Parameter::new("litres").range(0.0, 9.0),
        Parameter::new("Litres"),
        Parameter::new("bed").range(2.0, 1.0),
        Parameter::new("mode").range(0.0, 1.0).one_of(["mist"]),
        Parameter::new(" "),
    ];
    let flawed = Vec::from_iter(flaws_of_parameters(&parameters).into_iter().map(|(index, _)| index));
    assert_eq!(flawed, [1, 2, 3, 4]);
}
