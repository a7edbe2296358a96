"""The bases and checks that several families of ops share."""
