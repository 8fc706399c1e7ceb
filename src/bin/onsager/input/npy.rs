//! NumPy's `.npy` format.

use std::fs::File;
use std::io::{BufReader, Read, Seek};

use memmap2::{Mmap, MmapOptions};

use super::columns::Request;
use super::error::Problem;
use super::{BUFFER_BYTES, Storage, Table, Values};

pub const MAGIC: &[u8] = b"\x93NUMPY";

pub fn read(mut reader: BufReader<File>, request: Request) -> Result<(Table, Vec<f64>), Problem> {
    let metadata = reader.get_ref().metadata()?;
    if !metadata.is_file() {
        return Err(Problem::NpyPipe);
    }
    let header = Header::read(&mut reader).ok_or(Problem::NpyHeader)?;
    let element = Element::parse(&header.descriptor)?;
    let (rows, columns) = match header.shape[..] {
        [rows] => (rows, 1),
        [rows, columns] => (rows, columns),
        _ => return Err(Problem::NpyDimensions(header.shape)),
    };
    if rows == 0 || columns == 0 {
        return Err(Problem::Empty);
    }

    let offset = reader.stream_position()?;
    let bytes = (rows as u128 * columns as u128).saturating_mul(element.size as u128);
    let needed = bytes.saturating_add(offset.into());
    if needed > metadata.len().into() {
        return Err(Problem::NpyTruncated { shape: header.shape, needed, found: metadata.len() });
    }
    let table = Table {
        rows,
        columns,
        column_major: header.column_major,
        names: None,
        storage: element.load(reader, offset, rows * columns)?,
    };
    set_apart(table, request)
}

struct Header {
    descriptor: String,
    column_major: bool,
    shape: Vec<usize>,
}

impl Header {
    /// Reads `{'descr': '<f8', 'fortran_order': False, 'shape': (3, 4), }` and what precedes it.
    fn read(reader: &mut impl Read) -> Option<Self> {
        let mut magic_and_version = [0; 8];
        reader.read_exact(&mut magic_and_version).ok()?;
        let length_bytes = match magic_and_version[MAGIC.len()] {
            1 => 2,
            2 | 3 => 4,
            _ => return None,
        };
        let mut length = [0; 4];
        reader.read_exact(&mut length[..length_bytes]).ok()?;
        let length = u32::from_le_bytes(length) as usize;
        let mut text = (length <= BUFFER_BYTES).then(|| vec![0; length])?;
        reader.read_exact(&mut text).ok()?;

        let text = String::from_utf8_lossy(&text).replace([' ', '\'', '"'], "");
        let after = |key| text.rsplit_once(key).map(|(_, rest)| rest);
        let word_after = |key| after(key)?.split([',', '}']).next();
        let (shape, _) = after("shape:(")?.split_once(')')?;
        let lengths = shape.split_terminator(',');
        Some(Self {
            descriptor: word_after("descr:")?.to_owned(),
            column_major: word_after("fortran_order:")?.to_lowercase().parse().ok()?,
            shape: lengths.map(|n| n.parse().ok()).collect::<Option<_>>()?,
        })
    }
}

/// The type of an array's entries.
struct Element {
    /// NumPy's letter: `b` for booleans, `i` and `u` for integers, `f` for floats.
    kind: u8,
    size: usize,
    big_endian: bool,
}

impl Element {
    fn parse(descriptor: &str) -> Result<Self, Problem> {
        let unsupported = match *descriptor.as_bytes() {
            [order @ (b'<' | b'>' | b'|'), kind, size]
                if matches!(
                    (kind, size),
                    (b'b' | b'i' | b'u', b'1') | (b'i' | b'u' | b'f', b'2' | b'4' | b'8')
                ) =>
            {
                return Ok(Self { kind, size: (size - b'0').into(), big_endian: order == b'>' });
            }
            [b'[', ..] => "structured records".to_owned(),
            [_, b'c', ..] => "complex numbers".to_owned(),
            [_, b'O', ..] => "Python objects".to_owned(),
            [_, b'S' | b'U', ..] => "text".to_owned(),
            _ => format!("values of type {descriptor:?}"),
        };
        Err(Problem::NpyType(unsupported))
    }

    fn load(&self, reader: BufReader<File>, offset: u64, count: usize) -> Result<Storage, Problem> {
        use Storage::{Double, MappedDouble, MappedSingle, Single};
        let usable_in_place = self.big_endian == cfg!(target_endian = "big")
            && offset.is_multiple_of(self.size as u64);
        let mapped = || map(reader.get_ref(), offset, count * self.size);
        let spare_bits = 64 - 8 * self.size;
        let signed = |bits: u64| (bits << spare_bits) as i64 >> spare_bits;
        Ok(match (self.kind, self.size) {
            (b'f', 4) if usable_in_place => MappedSingle(mapped()?),
            (b'f', 8) if usable_in_place => MappedDouble(mapped()?),
            (b'f', 2) => Single(self.convert(reader, count, half_from_bits)?),
            (b'f', 4) => Single(self.convert(reader, count, |bits| f32::from_bits(bits as u32))?),
            (b'f', _) => Double(self.convert(reader, count, f64::from_bits)?),
            (b'i', ..=2) => Single(self.convert(reader, count, |bits| signed(bits) as f32)?),
            (b'i', _) => Double(self.convert(reader, count, |bits| signed(bits) as f64)?),
            (_, ..=2) => Single(self.convert(reader, count, |bits| bits as f32)?),
            (_, _) => Double(self.convert(reader, count, |bits| bits as f64)?),
        })
    }

    fn convert<T>(
        &self,
        mut reader: impl Read,
        count: usize,
        from_bits: impl Fn(u64) -> T,
    ) -> Result<Vec<T>, Problem> {
        let mut values = Vec::new();
        values.try_reserve_exact(count)?;
        let mut buffer = vec![0; BUFFER_BYTES];
        while values.len() < count {
            let block = &mut buffer[..BUFFER_BYTES.min((count - values.len()) * self.size)];
            reader.read_exact(block)?;
            let entries = block.chunks_exact(self.size);
            values.extend(entries.map(|bytes| from_bits(self.bits(bytes))));
        }
        Ok(values)
    }

    fn bits(&self, bytes: &[u8]) -> u64 {
        let append = |bits, &byte| bits << 8 | u64::from(byte);
        if self.big_endian { bytes.iter().fold(0, append) } else { bytes.iter().rfold(0, append) }
    }
}

/// Widens an IEEE 754 half-precision float.
fn half_from_bits(bits: u64) -> f32 {
    let sign = if bits >> 15 == 0 { 1.0 } else { -1.0 };
    let fraction = (bits & 0x3ff) as f32 / 1024.0;
    sign * match (bits >> 10 & 0x1f) as i32 {
        0 => fraction * 2f32.powi(-14),
        31 if fraction == 0.0 => f32::INFINITY,
        31 => f32::NAN,
        exponent => (1.0 + fraction) * 2f32.powi(exponent - 15),
    }
}

#[allow(unsafe_code)]
fn map(file: &File, offset: u64, bytes: usize) -> Result<Mmap, Problem> {
    // SAFETY: the map is read-only and lies within the file, whose length has been checked. It is
    // sound as long as no other process changes the file, which the manual asks of the user.
    Ok(unsafe { MmapOptions::new().offset(offset).len(bytes).map(file) }?)
}

/// Takes out the requested columns. The matrix is copied only if there are any.
fn set_apart(table: Table, request: Request) -> Result<(Table, Vec<f64>), Problem> {
    if request.names().next().is_none() {
        return Ok((table, Vec::new()));
    }
    let selection = request.select(None, table.columns, 0)?;
    let target = selection.target.map_or_else(Vec::new, |column| {
        let entry = |row| table.value_at(table.position(row, column));
        (0..table.rows).map(entry).collect()
    });
    let storage = match table.values() {
        Values::Single(values) => Storage::Single(gather(&table, values, &selection.features)?),
        Values::Double(values) => Storage::Double(gather(&table, values, &selection.features)?),
    };
    let features = Table { columns: selection.features.len(), storage, ..table };
    Ok((features, target))
}

fn gather<T: Copy>(table: &Table, values: &[T], columns: &[usize]) -> Result<Vec<T>, Problem> {
    let entry = |row, column| values[table.position(row, column)];
    let mut kept = Vec::new();
    kept.try_reserve_exact(table.rows * columns.len())?;
    if table.column_major {
        for &column in columns {
            kept.extend((0..table.rows).map(|row| entry(row, column)));
        }
    } else {
        for row in 0..table.rows {
            kept.extend(columns.iter().map(|&column| entry(row, column)));
        }
    }
    Ok(kept)
}
