"""What a file's metadata says about how its image was made. Nothing that it names is ever fetched."""
