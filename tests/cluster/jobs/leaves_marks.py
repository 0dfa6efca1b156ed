"""Creates a marker on the head, in the shared directory and in the bucket. Fails with the count of existing ones."""

import os

import pyarrow.fs

marker_count = 0
for directory in (os.getcwd(), os.environ["WINDTHROW_SHARED"], os.environ["WINDTHROW_BUCKET"]):
    filesystem, path = pyarrow.fs.FileSystem.from_uri(f"{directory}/mark")
    marker_count += filesystem.get_file_info(path).is_file
    filesystem.open_output_stream(path).close()
raise ValueError(f"it found {marker_count} marks")
