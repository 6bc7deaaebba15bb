{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fobject-code -fbyte-code-and-object-code -O #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support
import Library

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = Soft

consume2 :: Env -> Seen
consume2 e =
  case constant1 of { !x1 ->
  (SeeSoft x1 End) }
