//! What PostgreSQL's types hold, and how a value of the rarer ones is written.

use crate::catalog::Type;

/// The bytes before a value's own, which a type's modifier counts.
const HEADER: i32 = 4;

/// `modifier` is the catalog's, or a composite type's number of fields. `labels` are an enum's.
pub(super) fn kind(name: &str, modifier: i32, labels: Vec<String>) -> Type {
    let size = usize::try_from(modifier).ok();
    let forms = |forms: &[&str]| Type::Other(forms.iter().map(|form| (*form).to_owned()).collect());
    let repeated = |item: &'static str, usual: usize| vec![item; size.unwrap_or(usual)];
    match name {
        _ if !labels.is_empty() => Type::Enum(labels),
        "int2" => Type::Integer { max: i16::MAX as u64 },
        "int4" | "oid" => Type::Integer { max: i32::MAX as u64 },
        "int8" => Type::Integer { max: i64::MAX as u64 },
        "numeric" if modifier >= HEADER => {
            let [all, scale] =
                [(modifier - HEADER) >> 16, (modifier - HEADER) & 0x3ff].map(i32::cast_unsigned);
            Type::Decimal { digits: all.saturating_sub(scale), scale }
        }
        "numeric" | "float4" | "float8" | "money" => Type::Decimal { digits: 9, scale: 2 },
        "bool" => Type::Boolean,
        "text" | "varchar" | "bpchar" | "citext" => {
            Type::Text { length: usize::try_from(modifier - HEADER).ok() }
        }
        "name" => Type::Text { length: Some(63) },
        "char" => Type::Text { length: Some(1) },
        "uuid" => Type::Uuid,
        "json" | "jsonb" => Type::Json,
        "date" => Type::Date,
        "time" | "timetz" => Type::Time,
        "timestamp" | "timestamptz" => Type::Timestamp,
        "bytea" => Type::Bytes,
        "interval" => forms(&["{n} minutes", "{n} days"]),
        "inet" | "cidr" => forms(&["192.0.2.{n}"]),
        "macaddr" | "macaddr8" => forms(&["02:00:00:00:{day}:{n}"]),
        "xml" => forms(&["<note>{marker}</note>"]),
        "hstore" => forms(&["note=>{marker}"]),
        "jsonpath" => forms(&["$.{marker}"]),
        "point" => forms(&["({n},{day})"]),
        "lseg" | "box" | "line" | "path" | "polygon" => forms(&["((0,0),({n},{day}))"]),
        "circle" => forms(&["<({n},{day}),1>"]),
        "int4range" | "int8range" | "numrange" => forms(&["[{day}{n},{day}{n}]"]),
        "int4multirange" | "int8multirange" | "nummultirange" => forms(&["{[{day}{n},{day}{n}]}"]),
        "daterange" | "tsrange" | "tstzrange" => {
            forms(&["[2024-05-{day} 09:{day},2024-05-{day} 17:00]"])
        }
        "datemultirange" | "tsmultirange" | "tstzmultirange" => {
            forms(&["{[2024-05-{day} 09:{day},2024-05-{day} 17:00]}"])
        }
        "pg_lsn" => forms(&["0/{n}"]),
        "regconfig" => forms(&["english"]),
        "regclass" | "regtype" => forms(&["pg_class"]),
        "geometry" | "geography" => forms(&[
            "POINT({day} 4)",
            "LINESTRING(0 0,{day} 4)",
            "POLYGON((0 0,{day} 0,0 4,0 0))",
            "MULTIPOLYGON(((0 0,{day} 0,0 4,0 0)))",
        ]),
        "bit" | "varbit" => forms(&[&repeated("1", 1).concat()]),
        "vector" | "halfvec" => forms(&[&format!("[{}]", repeated("{n}", 3).join(","))]),
        "sparsevec" => forms(&[&format!("{{1:{{n}}}}/{}", size.unwrap_or(3))]),
        "record" => Type::Other(
            ["{marker}", "{n}", ""]
                .map(|field| format!("({})", repeated(field, 1).join(",")))
                .into(),
        ),
        _ => Type::Other(Vec::new()),
    }
}
