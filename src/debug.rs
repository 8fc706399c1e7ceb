//! `Debug` for types that hold a user's parts, which need not have it.

/// Implements `Debug` by showing these fields alone.
macro_rules! debug_fields {
    ($name:ident $(<$lifetime:lifetime $(, $part:ident)*>)? { $($field:ident),* }) => {
        impl $(<$($part),*>)? std::fmt::Debug for $name $(<$lifetime $(, $part)*>)? {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                formatter
                    .debug_struct(stringify!($name))
                    $(.field(stringify!($field), &self.$field))*
                    .finish_non_exhaustive()
            }
        }
    };
}
pub(crate) use debug_fields;
