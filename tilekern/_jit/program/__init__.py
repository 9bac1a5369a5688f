"""The typed program that a traced function becomes, with its printer, verifier and compiler."""
