//! A pointer to a part is a part too, so that one can be lent, shared or chosen at run time.

/// Implements a trait for pointers to any `T` that has it, by default for all four kinds.
///
/// A provided method that was left out would silently lose `T`'s override, so Clippy refuses that.
macro_rules! forward {
    ($part:ident $methods:tt) => {
        forward!($part for [&T, &mut T, Box<T>, std::sync::Arc<T>] $methods);
    };
    ($part:ident for [$($pointer:ty),*] $methods:tt) => {$(
        #[deny(clippy::missing_trait_methods)]
        impl<T: $part + ?Sized> $part for $pointer {
            forward!(@methods $methods);
        }
    )*};
    (@methods {$(
        fn $name:ident($this:ident: $receiver:ty $(, $argument:ident: $kind:ty)* $(,)?) $(-> $result:ty)?;
    )*}) => {$(
        #[inline]
        fn $name($this: $receiver $(, $argument: $kind)*) $(-> $result)? {
            T::$name($this $(, $argument)*)
        }
    )*};
}
pub(crate) use forward;

/// A reference to a part, whether of a known type or already `dyn`, that can become a `&'a D`.
///
/// Rust cannot coerce a generic reference that may be either, so this trait tells them apart.
#[diagnostic::on_unimplemented(note = "lend an objective that owns its parts with `as_dyn`")]
pub trait Lent<'a, D: ?Sized> {
    /// The same reference, for as long.
    fn into_dyn(self) -> &'a D;
}

/// Implements [`Lent`] for the references to one trait's parts.
macro_rules! lent {
    ($part:ident) => {
        impl<'a, T: $part> $crate::Lent<'a, dyn $part + 'a> for &'a T {
            fn into_dyn(self) -> &'a dyn $part {
                self
            }
        }

        impl<'a> $crate::Lent<'a, dyn $part + 'a> for &'a (dyn $part + '_) {
            fn into_dyn(self) -> &'a dyn $part {
                self
            }
        }
    };
}
pub(crate) use lent;
