"""What more than one trainer needs."""
