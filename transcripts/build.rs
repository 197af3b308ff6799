//! `include_dir!` does not tell cargo which files it read.

fn main() {
    println!("cargo::rerun-if-changed=reference");
    println!("cargo::rerun-if-changed=reference-postgres");
}
