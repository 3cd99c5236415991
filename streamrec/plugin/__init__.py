"""What a plugin implements and is given, and the host that contains its failures."""
