{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fobject-code -fbyte-code-and-object-code -O #-}
module Library where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessLibrary :: () -> ()
witnessLibrary unit = opaque (opaque unit)

constant1 :: Soft
constant1 = (Soft1 0x9e3779b97f4a7c14##)
