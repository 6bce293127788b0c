//! How generated fields are spelled in JSON.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned, de::IntoDeserializer, de::value};

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

pub(crate) fn write<E: TryFrom<i32> + Default + Serialize, S: Serializer>(
    number: &i32,
    output: S,
) -> Result<S::Ok, S::Error> {
    E::try_from(*number).unwrap_or_default().serialize(output)
}

/// A name from a later version reads as the enum's default, as an unknown number does in protobuf.
pub(crate) fn read<'de, E: Into<i32> + Default + DeserializeOwned, D: Deserializer<'de>>(
    input: D,
) -> Result<i32, D::Error> {
    let known: Result<E, value::Error> = E::deserialize(String::deserialize(input)?.into_deserializer());
    Ok(known.unwrap_or_default().into())
}

/// Clients in other languages write `null` for a field that they leave out.
pub(crate) fn nullable<'de, T: Default + Deserialize<'de>, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    Option::deserialize(input).map(Option::unwrap_or_default)
}

/// Nothing checks a signature, so its form is no reason to drop a message.
pub(crate) fn ignore<'de, T: Default, D: Deserializer<'de>>(input: D) -> Result<T, D::Error> {
    serde::de::IgnoredAny::deserialize(input).map(|_| T::default())
}
