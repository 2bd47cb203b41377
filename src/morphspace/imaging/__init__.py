"""Operations on pixels that need no correspondence."""
