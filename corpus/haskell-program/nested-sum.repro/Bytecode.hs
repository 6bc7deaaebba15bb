{-# LANGUAGE ExtendedLiterals, GADTs, GHCForeignImportPrim, LinearTypes, MagicHash, UnboxedSums,
             UnboxedTuples, UnliftedDatatypes, UnliftedFFITypes, UnliftedNewtypes #-}
{-# OPTIONS_GHC -fno-break-points -O0 #-}
module Bytecode where
import GHC.Exts
import GHC.Int
import GHC.Word
import Support

witnessBytecode :: () -> ()
witnessBytecode unit = opaque (opaque unit)

type T0 = (# (# ByteArray# | Int# #) | Int# #)

produce1 :: Env -> T0
produce1 e =
  ((# (# | -7046029254386353131# #) | #) :: T0)

consume2 :: (Env -> T0) -> Env -> Seen
consume2 k1 e =
  case k1 e of { (# (# | x1 #) | #) ->
  (SeeInt x1 End) }
