"""The one door that every paid call goes through, and the caps that it keeps."""
