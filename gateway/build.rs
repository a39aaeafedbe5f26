//! Generates etcd's messages, with their protobuf and JSON encodings.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let descriptors = protox::compile(["etcd.proto"], ["proto"])?;
    let mut json = pbjson_build::Builder::new();
    for file in &descriptors.file {
        json.register_file_descriptor(file.clone());
    }
    json.ignore_unknown_fields().preserve_proto_field_names().build(&[".etcd"])?;
    Ok(prost_build::Config::new().compile_fds(descriptors)?)
}
